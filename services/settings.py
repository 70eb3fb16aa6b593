"""What a service reads from its environment: each field as BORNAGE_ and its name in capitals."""

import ipaddress
import re
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    FilePath,
    HttpUrl,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from bornage.errors import SettingsError

SHORTEST_TOKEN = 16
CALLER_NAME = r"\w[\w.@-]{0,63}"
Port = Annotated[int, Field(ge=1, le=65535)]


class ServiceSettings(BaseSettings):
    """Holds a service's settings, which docs/operations/services.md describes."""

    model_config = SettingsConfigDict(env_prefix="BORNAGE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Port | None = None
    metrics_port: Port | None = None
    token: SecretStr | None = None
    tokens: Annotated[dict[str, SecretStr], NoDecode] = {}
    admins: Annotated[tuple[str, ...], NoDecode] = ()
    idle_limit_s: PositiveFloat = 60
    connection_age_s: Annotated[float, Field(gt=0, le=1e6)] = 60
    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    tls_client_ca_file: FilePath | None = None
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    kafka: str = "127.0.0.1:9092"
    kafka_partitions: PositiveInt = 24
    kafka_replicas: PositiveInt | None = None
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_session_s: PositiveFloat = 10
    namespace: Annotated[str, Field(pattern=r"^[\w.-]+$")] = "bornage"

    s3: HttpUrl = HttpUrl("http://127.0.0.1:9000")
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None
    s3_region: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None
    s3_ca_file: FilePath | None = None
    bucket: str = "bornage"
    inbox: str = "bornage-inbox"
    source_buckets: Annotated[tuple[str, ...], NoDecode] = ()

    triton: str = "127.0.0.1:8001"
    models: dict[str, str] = {}

    concurrency: PositiveInt = 2
    sheets_in_flight: PositiveInt = 16
    sheets_in_a_block: PositiveInt = 64
    stall_s: PositiveFloat = 120
    task_limit_s: PositiveFloat = 3600
    inbox_settle_s: NonNegativeFloat = 10
    expire_days: PositiveFloat | None = None

    max_file_mb: PositiveFloat = 4_000
    max_upload_mb: PositiveFloat = 100_000
    max_megapixels: PositiveFloat = 1_000
    max_sheets: PositiveInt = 20_000
    max_waiting_jobs: PositiveInt = 1_000

    @field_validator("source_buckets", mode="before")
    @classmethod
    def _split(cls, names: str | tuple[str, ...]) -> tuple[str, ...]:
        return tuple(names.replace(",", " ").split()) if isinstance(names, str) else names

    @field_validator("admins", mode="before")
    @classmethod
    def _split_names(cls, names: str | tuple[str, ...]) -> tuple[str, ...]:
        """The name in a certificate may hold spaces."""
        return tuple(filter(None, map(str.strip, names.split(",")))) if isinstance(names, str) else names

    @field_validator("tokens", mode="before")
    @classmethod
    def _split_tokens(cls, text: str | dict[str, str]) -> dict[str, str]:
        if not isinstance(text, str):
            return text
        pairs = [each.partition("=")[::2] for each in text.replace(",", " ").split()]
        if not all(re.fullmatch(CALLER_NAME, name) and len(token) >= SHORTEST_TOKEN for name, token in pairs):
            raise ValueError(f"write NAME=TOKEN for each caller, with at least {SHORTEST_TOKEN} characters")
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a name stands twice")
        return dict(pairs)

    @model_validator(mode="after")
    def _check_callers(self) -> Self:
        if bool(self.tls_cert_file) != bool(self.tls_key_file) or (
            self.tls_client_ca_file and not self.tls_cert_file
        ):
            raise ValueError("TLS needs both BORNAGE_TLS_CERT_FILE and BORNAGE_TLS_KEY_FILE")
        if self.token and len(self.token.get_secret_value().strip()) < SHORTEST_TOKEN:
            raise ValueError(f"BORNAGE_TOKEN needs at least {SHORTEST_TOKEN} characters")
        tokens = [each.get_secret_value().strip() for each in (self.token, *self.tokens.values()) if each]
        if len(set(tokens)) < len(tokens):
            raise ValueError("two callers have the same token")
        if tokens and (unknown := set(self.admins) - set(self.tokens)):
            raise ValueError(f"BORNAGE_ADMINS names {len(unknown)} that BORNAGE_TOKENS lacks")
        if not (_is_loopback(self.host) or tokens or self.tls_client_ca_file):
            raise ValueError(
                f"{self.host} reaches beyond loopback: set BORNAGE_TOKEN or BORNAGE_TOKENS, "
                "or BORNAGE_TLS_CLIENT_CA_FILE for mutual TLS"
            )
        return self

    @model_validator(mode="after")
    def _check_servers(self) -> Self:
        if bool(self.s3_access_key) != bool(self.s3_secret_key):
            raise ValueError("BORNAGE_S3_ACCESS_KEY and BORNAGE_S3_SECRET_KEY go together")
        login = (self.kafka_mechanism, self.kafka_username, self.kafka_password)
        if {each is not None for each in login} != {self.kafka_protocol.startswith("SASL")}:
            raise ValueError(
                "BORNAGE_KAFKA_MECHANISM, _USERNAME and _PASSWORD go together with a SASL protocol"
            )
        if (self.kafka_ca_file or self.kafka_cert_file) and not self.kafka_protocol.endswith("SSL"):
            raise ValueError("Kafka's certificates need BORNAGE_KAFKA_PROTOCOL SSL or SASL_SSL")
        if self.s3.path != "/" or self.s3.query or self.s3.username:
            raise ValueError("BORNAGE_S3 is a scheme, a host and a port, with no bucket and no login")
        if self.s3_ca_file and self.s3.scheme != "https":
            raise ValueError("BORNAGE_S3_CA_FILE needs an https address in BORNAGE_S3")
        if self.bucket in self.readable_buckets:
            raise ValueError("BORNAGE_BUCKET holds the jobs of all clients, so it is no inbox and no source")
        return self

    @property
    def readable_buckets(self) -> tuple[str, ...]:
        """The buckets whose objects a client may name."""
        return (self.inbox, *self.source_buckets)


def read_settings() -> ServiceSettings:
    """Return the settings in the environment, or raise an error that names the variable and no secret."""
    try:
        return ServiceSettings()
    except ValidationError as error:
        fault = error.errors()[0]
        variable = "".join(f"BORNAGE_{str(name).upper()}: " for name in fault["loc"][:1])
        raise SettingsError(variable + fault["msg"].removeprefix("Value error, ")) from None
    except ValueError as error:
        raise SettingsError(f'BORNAGE_MODELS is JSON, such as {{"lines": "VERSION"}}: {error}') from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
