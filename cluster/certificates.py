"""Throwaway certificates, for running with TLS."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Certificates:
    """An authority, and one certificate of it that suits servers and clients. MinIO dictates the names."""

    folder: Path

    @property
    def authority(self) -> Path:
        return self.folder / "ca.crt"

    @property
    def certificate(self) -> Path:
        return self.folder / "public.crt"

    @property
    def key(self) -> Path:
        return self.folder / "private.key"

    def issue(self, *hosts: str) -> None:
        import trustme
        from cryptography.hazmat.primitives import serialization

        authority = trustme.CA()
        issued = authority.issue_cert(*hosts)
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        self.folder.mkdir(parents=True, exist_ok=True)
        authority.cert_pem.write_to_path(self.authority)
        issued.cert_chain_pems[0].write_to_path(self.certificate)
        pkcs8 = serialization.PrivateFormat.PKCS8  # the only form that Kafka reads
        self.key.write_bytes(
            key.private_bytes(serialization.Encoding.PEM, pkcs8, serialization.NoEncryption())
        )
