"""The error that crosses gRPC."""

from grpc import StatusCode

from bornage.errors import BornageError


class ServiceError(BornageError):
    """A call was refused or failed, for the reason that `code` classes."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code
