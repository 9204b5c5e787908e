# Generated from _async/api.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
"""Requests with retries, pages, and streams that resume."""

import time
from collections.abc import Generator, Callable, Mapping
from types import EllipsisType
from typing import Any, TypeVar
from uuid import uuid4

import httpx

from berth._generated_sync.carrier import Carrier
from berth._generated_sync.stream import Stream, streaming
from berth._generated_sync.upload import Content, Upload
from berth._errors import BerthError, ConnectionFailedError
from berth._runtime.on_threads import Eventually, sleep
from berth._wire.backoff import Backoff, Retry
from berth._wire.encoding import Route
from berth._wire.model import Json
from berth._wire.problems import CHECK_THE_SERVER, from_problem, from_response, from_transport, parse_object

T = TypeVar("T")
Fields = Mapping[str, Any]

POLL_SECONDS = 25
"""Each wait is kept shorter than proxies' usual idle limits, and then asked again."""
PAGE_ITEMS = 500
# A transfer starts over each time, so one that keeps breaking is given up sooner than an outage is.
_TRANSFER_TRIES = 5
# A stream that stayed open this long was healthy, though it had nothing to say.
_HEALTHY_SECONDS = 1


class Api:
    def __init__(self, carrier: Carrier, headers: Mapping[str, str], retry: Retry) -> None:
        self.carrier = carrier
        self.headers = headers
        self.retry = retry
        self.reached = False

    def request(
        self,
        route: Route,
        *parts: object,
        query: Fields | None = None,
        body: Fields | None = None,
        upload: Content | EllipsisType = ...,
    ) -> "Request":
        """`parts` are the path's parameters, in order."""
        # None is not the default, since content that is None by mistake would then empty a file.
        return Request(self, route, parts, query or {}, body, None if upload is ... else Upload(upload))

    def call(self, route: Route, *parts: object, **arguments: Any) -> Json:
        answer = self.request(route, *parts, **arguments).read()
        return parse_object(answer, self.carrier.address) if answer else {}

    @streaming
    def pages(
        self, show: Callable[[Json], T], route: Route, *parts: object, **query: Any
    ) -> Generator[T, None, None]:
        if "limit" in route.query:
            query["limit"] = PAGE_ITEMS
        while True:
            page = self.call(route, *parts, query=query)
            for item in page["items"]:
                yield show(item)
            query["cursor"] = page.get("nextCursor")
            if query["cursor"] is None:
                return

    @streaming
    def follow(
        self, resume: Callable[[], "Request"], is_over: Callable[[bool], bool]
    ) -> Generator[Json, None, None]:
        """Lines across dropped connections. `resume` is asked each time where to go on from.

        `is_over` is asked when a connection ends, and told whether the server ended it in good order.
        """
        backoff = Backoff(self.retry)
        while True:
            request, opened_at = resume(), float("inf")
            try:
                response = request.open()
                opened_at = time.monotonic()
                with self.lines_of(response) as lines:
                    for line in lines:
                        yield line
                if is_over(True):
                    return
                message = f"{self.carrier.address} closed a stream before its end"
                raise ConnectionFailedError(message, hint=CHECK_THE_SERVER, connected=True)
            except BerthError as error:
                if is_over(False):
                    return
                if resume().target != request.target or time.monotonic() - opened_at > _HEALTHY_SECONDS:
                    backoff.reset()
                sleep(backoff.delay_after(error, reached=self.reached))

    @streaming
    def body_of(self, response: httpx.Response) -> Generator[bytes, None, None]:
        try:
            for chunk in response.iter_bytes():
                yield chunk
        except httpx.TransportError as error:
            raise from_transport(self.carrier.address, error) from error
        finally:
            response.close()

    @streaming
    def lines_of(self, response: httpx.Response) -> Generator[Json, None, None]:
        """Each whole line. A last one with no newline was cut short, and is dropped."""
        pending = bytearray()
        with self.body_of(response) as chunks:
            for chunk in chunks:
                pending += chunk
                if b"\n" not in chunk:
                    continue
                *lines, pending = pending.split(b"\n")
                for line in filter(None, lines):
                    item = parse_object(bytes(line), self.carrier.address)
                    if item.get("error"):
                        raise from_problem(item["error"])
                    yield item


class Request:
    """All of its tries share one Idempotency-Key."""

    def __init__(
        self,
        api: Api,
        route: Route,
        parts: tuple[object, ...],
        query: Fields,
        body: Fields | None,
        upload: Upload | None,
    ) -> None:
        self._api, self._method, self._upload = api, route.method, upload
        self.target = route.target(parts, query)
        self.headers = dict(api.headers)
        self._whole = route.content(body) if body is not None else upload.whole if upload else None
        if route.method == "POST":
            self.headers["idempotency-key"] = str(uuid4())
        if body is not None or upload:
            self.headers["content-type"] = route.media_type or "application/json"

    def open(self) -> httpx.Response:
        """One try."""
        api = self._api
        content = self._upload.chunks() if self._upload and self._whole is None else self._whole
        try:
            response = api.carrier.send(self._method, self.target, self.headers, content)
        except ConnectionFailedError as error:
            api.reached |= error.connected
            raise
        api.reached = True
        if response.status_code == 101 if "upgrade" in self.headers else response.is_success:
            return response
        raise from_response(api.carrier.address, response, self._collect(response))

    def read(self) -> bytes:
        is_transfer = self._upload is not None and self._whole is None
        return self._retrying(self._collect, is_transfer)

    def download(self, consume: Callable[[Stream[bytes]], Eventually[T]]) -> T:
        """Hands the answer's bytes to `consume`, from the start again if the connection drops."""

        def take(response: httpx.Response) -> T:
            try:
                with self._api.body_of(response) as body:
                    return consume(body)
            finally:
                response.close()

        return self._retrying(take, True)

    def download_bytes(self) -> bytes:
        return self._retrying(self._collect, True)

    def chunks(self) -> Stream[bytes]:
        """Retried until it opens. After that a dropped connection is an error."""
        return self._once_open(self._api.body_of)

    def lines(self, show: Callable[[Json], T]) -> Stream[T]:
        return self._once_open(self._api.lines_of, show)

    @streaming
    def _once_open(
        self, read: Callable[[httpx.Response], Stream[Any]], show: Callable[[Any], Any] = lambda item: item
    ) -> Generator[Any, None, None]:
        def keep(response: httpx.Response) -> httpx.Response:
            return response

        with read(self._retrying(keep, True)) as items:
            for item in items:
                yield show(item)

    def _collect(self, response: httpx.Response) -> bytes:
        return b"".join(self._api.body_of(response).to_list())

    def _retrying(self, consume: Callable[[httpx.Response], Eventually[T]], is_transfer: bool) -> T:
        backoff, drops, cut_off = Backoff(self._api.retry), 0, False
        while True:
            try:
                return consume(self.open())
            except BerthError as error:
                # The try whose answer was lost did the deleting.
                if (drops > 0 or cut_off) and error.status == 404 and self._method == "DELETE":
                    return consume(httpx.Response(204))
                drops += isinstance(error, ConnectionFailedError) and error.connected
                # The server answers so if it loses a machine's agent, which may have done the work first.
                cut_off = cut_off or error.code == "unavailable"
                if (self._upload and self._upload.spent) or (is_transfer and drops >= _TRANSFER_TRIES):
                    raise
                sleep(backoff.delay_after(error, reached=self._api.reached))
