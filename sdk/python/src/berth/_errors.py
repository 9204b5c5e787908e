"""What the SDK finds by itself. The server's errors are in _generated_api/errors.py."""

from typing import Any, NamedTuple

from berth._wire.error import BerthError

__all__ = [
    "BadResponseError",
    "BerthError",
    "ConnectionFailedError",
    "ForkError",
    "ForkFailure",
    "LocalFileError",
    "OnceFailedError",
]


class ConnectionFailedError(BerthError):
    """The server could not be reached, or went away and did not come back in time."""

    code = "connection_failed"

    def __init__(self, message: str, *, hint: str, connected: bool, permanent: bool = False) -> None:
        super().__init__(message, hint=hint)
        self.connected = connected
        """A connection was made, so the server may have acted on the request."""
        self.permanent = permanent
        """Trying again cannot help: a bad certificate, or a socket that this user may not open."""


class BadResponseError(BerthError):
    """What answered is not a Berth server."""

    code = "bad_response"


class LocalFileError(BerthError):
    """A path on this computer could not be read or written."""

    code = "local_file"


class OnceFailedError(BerthError):
    """The one run under this key raised."""

    code = "once_failed"


class ForkFailure(NamedTuple):
    name: str
    error: BerthError


class ForkError(BerthError):
    """Some forks were made and some were not. Those in `forks` are running, and are yours to use or delete."""

    code = "partial_fork"

    def __init__(self, forks: list[Any], failures: list[ForkFailure]) -> None:
        first = failures[0].error
        made = f"only {len(forks)} of {len(forks) + len(failures)} forks were made: {first.message}"
        super().__init__(made, hint=first.hint)
        self.forks = forks
        self.failures = failures
