"""Turns whatever went wrong into a BerthError."""

import json
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from berth._errors import BadResponseError, BerthError, ConnectionFailedError
from berth._generated_api import errors
from berth._wire.model import Json, snake

_BY_CODE: dict[str, type[BerthError]] = {getattr(errors, name).code: getattr(errors, name) for name in errors.__all__}

CHECK_THE_SERVER = "check the server with `sudo berth doctor`"


def from_problem(problem: Json, retry_after: float | None = None) -> BerthError:
    """The error in an RFC 9457 document."""
    # Past its first part, a field's path may hold the user's own keys.
    first, dot, rest = (problem.get("field") or "").partition(".")
    error = _BY_CODE.get(problem["code"], BerthError)(
        problem["detail"],
        hint=problem["hint"],
        field=snake(first) + dot + rest or None,
        status=problem.get("status"),
        retry_after=retry_after,
    )
    error.code = problem["code"]
    return error


def from_response(address: str, response: httpx.Response, body: bytes) -> BerthError:
    """The error in a failed response, which may come from a proxy or some other program and not from Berth."""
    status, retry_after = response.status_code, _seconds_to_wait(response.headers.get("retry-after", ""))
    with suppress(ValueError, TypeError, KeyError):
        return from_problem({**json.loads(body), "status": status}, retry_after)
    unavailable = errors.UnavailableError if status in (502, 503, 504) else BadResponseError
    return (errors.RateLimitedError if status == 429 else unavailable)(
        f"{address} answered with HTTP {status}, and not as a Berth server does",
        hint="check the address, and any proxy in front of the server",
        status=status,
        retry_after=retry_after,
    )


def parse_object(text: bytes, address: str) -> Json:
    with suppress(ValueError):
        value = json.loads(text)
        if isinstance(value, dict):
            return value
    hint = "check that the address is a Berth server's"
    raise BadResponseError(f"{address} answered with something other than JSON", hint=hint)


def _seconds_to_wait(header: str) -> float | None:
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None


_REASONS: dict[Any, str] = {
    ConnectionRefusedError: "nothing is listening there",
    FileNotFoundError: "there is no such socket",
    socket.gaierror: "there is no such host",
    PermissionError: "permission denied",
    ConnectionError: "the connection was closed",
    httpx.TimeoutException: "timed out",
}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        # httpcore hides the cause of what it raises, and keeps it as the argument.
        wrapped = next((argument for argument in error.args if isinstance(argument, BaseException)), None)
        error = error.__cause__ or wrapped or next(iter(getattr(error, "exceptions", ())), None)


def from_transport(address: str, error: httpx.TransportError) -> ConnectionFailedError:
    causes = list(_causes(error))
    connected = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)

    def has(kind: Any) -> bool:
        return any(isinstance(cause, kind) for cause in causes)

    def failure(text: str, hint: str, *, permanent: bool = False) -> ConnectionFailedError:
        why = next((why for kind, why in _REASONS.items() if has(kind)), str(error) or "the connection was closed")
        return ConnectionFailedError(f"{text} at {address}: {why}", hint=hint, connected=connected, permanent=permanent)

    if has(ssl.SSLCertVerificationError):
        return failure("cannot trust the server", "name its CA's certificate in SSL_CERT_FILE", permanent=True)
    refused_tls = not connected and any(type(cause) is ssl.SSLError for cause in causes)
    if refused_tls or "illegal status line" in str(error):
        hint = "check the port, and whether the URL should be http or https"
        return failure("cannot talk to the server", hint, permanent=True)
    if has(PermissionError):
        return failure("cannot reach Berth", "the socket is root's: use sudo, or `berth login`", permanent=True)
    if connected:
        return failure("lost the connection to Berth", CHECK_THE_SERVER)
    start = "start it with `sudo berth serve` (the first time, `sudo ./berth quickstart`)"
    return failure("cannot reach Berth", f"{start}, or set BERTH_URL to where it runs")
