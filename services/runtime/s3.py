"""Connects to an S3 server: its region, its credentials, and the answers that are not S3's own errors."""

import os
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import urllib3
from grpc import StatusCode
from minio import Minio
from minio.credentials.credentials import Credentials
from minio.credentials.providers import Provider, StaticProvider
from minio.error import S3Error

from bornage.errors import SettingsError
from bornage_services.errors import ServiceError
from bornage_services.runtime.retries import OutageError, ThrottledError
from bornage_services.settings import ServiceSettings

LONGEST_RETRY_AFTER_S = 10
_AMAZON = re.compile(r"(?:\.([a-z]{2}(?:-[a-z]+)+-\d+))?(?:\.vpce)?\.amazonaws\.com(?:\.cn)?$")


class Http(urllib3.PoolManager):
    """Sends requests, and raises for what a server or a proxy may answer to any of them."""

    def __init__(self, settings: ServiceSettings) -> None:
        super().__init__(
            maxsize=32,
            timeout=urllib3.Timeout(connect=5, read=20),
            # Once, for a connection that the server has closed.
            retries=urllib3.Retry(1, redirect=False, allowed_methods=None, respect_retry_after_header=False),
            ca_certs=str(settings.s3_ca_file) if settings.s3_ca_file else None,
        )
        self.last_outage = float("-inf")
        """The monotonic time of the latest request that has to be sent again."""

    def urlopen(self, method: str, url: str, *arguments: Any, **options: Any) -> Any:
        """Return the response to a request, if it is a success or an error in S3's own form."""
        try:
            response = super().urlopen(method, url, *arguments, **options)
            if response.status >= HTTPStatus.BAD_REQUEST:
                _check(response, method, len(options.get("body") or b""))
        except (OutageError, urllib3.exceptions.HTTPError):
            self.last_outage = time.monotonic()
            raise
        return response


def _check(response: Any, method: str, size_bytes: int) -> None:
    status, is_s3 = response.status, b"<Error" in response.data  # reading it frees the connection
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        asked = response.headers.get("Retry-After", "")
        wait_s = min(int(asked), LONGEST_RETRY_AFTER_S) if asked.isdecimal() else 0
        raise ThrottledError(f"the object store answers {status}", wait_s)
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        raise ServiceError(
            f"the object store, or a proxy before it, refuses a request of {size_bytes / 1e6:.1f} MB as too "
            "large (HTTP 413): its operator must allow 64 MB",
            StatusCode.FAILED_PRECONDITION,
        )
    is_failing = status >= HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.NOT_IMPLEMENTED
    if is_failing or not (is_s3 or status == HTTPStatus.PRECONDITION_FAILED or method == "HEAD"):
        raise OutageError(f"the object store, or a proxy before it, answers {status}")


def region_of(settings: ServiceSettings) -> str | None:
    """Return the region that the endpoint or the settings name. With None, the server is asked for it."""
    if not (amazon := _AMAZON.search(settings.s3.host or "")):
        return settings.s3_region
    if amazon[1] and settings.s3_region not in (None, amazon[1]):
        raise SettingsError(f"BORNAGE_S3 lies in {amazon[1]}, but BORNAGE_S3_REGION is {settings.s3_region}")
    usual = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not (region := amazon[1] or settings.s3_region or usual):
        raise SettingsError(
            f"{settings.s3.host} would make buckets in the USA: name a region's endpoint in BORNAGE_S3, "
            "or set BORNAGE_S3_REGION"
        )
    return region


def credentials_of(settings: ServiceSettings) -> Provider:
    """Return the keys in the settings or, with none there, the standard chain of Amazon's own clients."""
    if settings.s3_access_key and settings.s3_secret_key:
        return StaticProvider(settings.s3_access_key, settings.s3_secret_key.get_secret_value())
    return _StandardChain()


def client_of(
    settings: ServiceSettings, credentials: Provider, http: Http, region: str | None = None
) -> Minio:
    """Return a client of the server in the settings. It has sent nothing yet."""
    return Minio(
        str(settings.s3).partition("://")[2].rstrip("/"),
        secure=settings.s3.scheme == "https",
        region=region_of(settings) or region,
        http_client=http,
        credentials=credentials,
    )


def make_bucket(connect: Callable[[str | None], Minio], bucket: str) -> None:
    """Make a bucket in the server's own region, which a server that minds names when it refuses another.

    It takes clients of its own, since one that has made a bucket never asks where that lies.
    """
    try:
        connect(None).make_bucket(bucket)
    except S3Error as error:
        if not (expected := re.search(rb"<Region>([\w-]+)</Region>", error.response.data)):
            raise
        connect(expected[1].decode()).make_bucket(bucket)


class _StandardChain(Provider):
    def __init__(self) -> None:
        import botocore.session
        from botocore.exceptions import BotoCoreError

        # The role of a whole machine is taken only if the operator asks for it.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        try:
            self._credentials = botocore.session.get_session().get_credentials()
        except BotoCoreError as error:
            raise SettingsError(f"the credentials for the object store are unusable: {error}") from error
        if not self._credentials:
            raise SettingsError(
                "the object store needs credentials: set BORNAGE_S3_ACCESS_KEY and BORNAGE_S3_SECRET_KEY, "
                "or AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE"
            )

    def retrieve(self) -> Credentials:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            keys = self._credentials.get_frozen_credentials()  # which renews those that are about to expire
        except (BotoCoreError, ClientError, OSError) as error:
            raise OutageError(f"the object store's credentials cannot be renewed: {error}") from error
        return Credentials(keys.access_key, keys.secret_key, keys.token)
