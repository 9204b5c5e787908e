import time
from base64 import b64decode
from collections.abc import AsyncGenerator
from datetime import timedelta
from typing import Any, Literal, overload
from uuid import uuid4

from berth._async.api import POLL_SECONDS, AsyncApi
from berth._async.part import AsyncPart
from berth._async.stream import streaming
from berth._async.upload import AsyncContent, AsyncUpload
from berth._generated_api import routes
from berth._generated_api.errors import DeadlineExceededError, InvalidArgumentError
from berth._generated_api.models import CommandInfo, Screen
from berth._results import CommandResult, OutputChunk
from berth._runtime.on_asyncio import Lock
from berth._values import Size, seconds
from berth._wire.model import Handle, Json

_INPUT_BYTES = 1024 * 1024


def wants_bytes(encoding: str) -> bool:
    if encoding not in ("utf8", "utf-8", "bytes"):
        hint = 'for any other, ask for "bytes" and decode them'
        raise InvalidArgumentError('encoding must be "utf8" or "bytes"', hint=hint, field="encoding")
    return encoding == "bytes"


def result_from_base64(answer: Json, *, as_bytes: bool) -> CommandResult[Any]:
    result: CommandResult[Any] = CommandResult(answer)
    output = [b64decode(text) for text in (result.stdout, result.stderr)]
    result.stdout, result.stderr = (each if as_bytes else each.decode(errors="replace") for each in output)
    return result


class AsyncCommand(Handle, CommandInfo, AsyncPart):
    """A process tree in a machine. It outlives this handle, and the server. Its fields are as last seen."""

    def __init__(self, api: AsyncApi, raw: Json) -> None:
        self._load(raw)
        AsyncPart.__init__(self, api, self.id)
        self._writing = Lock()
        self._position: tuple[str, int] | None = None

    @property
    def info(self) -> CommandInfo:
        """All of its fields as last seen, `signal` among them."""
        return CommandInfo(self.raw)

    def _adopt(self, raw: Json) -> CommandInfo:
        # An answer from before its end can arrive after one from after it.
        if self.state == "running" or raw["state"] != "running":
            self._load({**self.raw, **raw})
        return self.info

    @streaming
    async def output(self, *, cursor: int = 0, follow: bool = True) -> AsyncGenerator[OutputChunk, None]:
        """Each byte of its output once, until it ends, across dropped connections and restarts of the server.

        Afterwards `state` and `exit_code` are final. Without `follow`, it stops at what has been written so far.
        """
        ended = False
        # The stream is read past its last event, so that its connection can be used again.
        async with self._api.follow(
            lambda: self._request(routes.readCommandOutput, query={"cursor": cursor, "follow": follow}),
            lambda closed: ended or (closed and not follow),
        ) as events:
            async for event in events:
                cursor = event.get("cursor", cursor)
                if event["type"] == "output":
                    yield OutputChunk(event["stream"], b64decode(event["data"]), cursor)
                elif event["type"] == "cut":
                    yield OutputChunk("stdout", b"", cursor, event["bytes"])
                elif event["type"] == "end":
                    ended = True
                    self._adopt(event["command"])

    async def wait(self, timeout: timedelta | float | None = None) -> CommandInfo:
        """Waits until it ends. After `timeout` this raises DeadlineExceededError, and the command runs on."""
        deadline = time.monotonic() + (float("inf") if timeout is None else seconds(timeout))
        while self.state == "running":
            wait = round(max(0, min(POLL_SECONDS, deadline - time.monotonic())), 3)
            info = self._adopt(await self._call(routes.getCommand, query={"wait": wait}))
            if info.state == "running" and time.monotonic() >= deadline:
                raise DeadlineExceededError(f"command {self.id} is still running", hint="wait again, or kill() it")
        return self.info

    @overload
    async def result(self, *, encoding: Literal["utf8"] = ..., max_output: Size | None = ...) -> CommandResult[str]: ...
    @overload
    async def result(self, *, encoding: Literal["bytes"], max_output: Size | None = ...) -> CommandResult[bytes]: ...
    async def result(self, *, encoding: str = "utf8", max_output: Size | None = None) -> CommandResult[Any]:
        """Waits until it ends, and returns its output too."""
        as_bytes = wants_bytes(encoding)
        await self.wait()
        query = {"max_output": max_output, "encoding": "base64" if as_bytes else "utf8"}
        answer = await self._call(routes.getCommandResult, query=query)
        return result_from_base64(answer, as_bytes=True) if as_bytes else CommandResult(answer)

    async def write(self, content: AsyncContent) -> bool:
        """Writes to the stdin of a command that was started `interactive` or with a `tty`, in order and once.

        Returns when the command has taken the bytes: with False if it takes no more.
        """
        async with self._writing:
            async for chunk in AsyncUpload(content).chunks():
                for start in range(0, len(chunk), _INPUT_BYTES):
                    if not await self._post(chunk[start : start + _INPUT_BYTES], close=False):
                        return False
        return True

    async def close_stdin(self) -> None:
        """Ends its input, after any write still under way."""
        async with self._writing:
            await self._post(b"", close=True)

    async def _post(self, data: bytes, *, close: bool) -> bool:
        """Numbers the bytes, so that the server drops what a retry repeats."""
        writer, offset = self._position or (str(uuid4()), 0)
        # After a failure nobody knows how much arrived, so what follows goes under a new name.
        self._position = None
        query = {"writer": writer, "offset": offset, "close": close}
        answer = await self._call(routes.writeCommandInput, query=query, upload=data)
        self._position = (writer, offset + len(data))
        return bool(answer["open"])

    async def resize(self, cols: int, rows: int) -> None:
        await self._call(routes.resizeCommand, body={"cols": cols, "rows": rows})

    async def signal(self, signal: str | int) -> None:  # type: ignore[override]
        """Sends a signal ("TERM", 9, signal.SIGINT) to its process group."""
        # By name, since this computer may number them differently.
        await self._call(routes.signalCommand, body={"signal": getattr(signal, "name", signal)})

    async def kill(self) -> CommandInfo:
        """Kills every process that it started, also after it has exited, and waits until they are gone."""
        return self._adopt(await self._call(routes.killCommand))

    async def screen(self) -> Screen:
        """What its terminal shows now."""
        return Screen(await self._call(routes.getCommandScreen))

    async def refresh(self) -> CommandInfo:
        return self._adopt(await self._call(routes.getCommand))


class AsyncStartedCommand(AsyncCommand):
    created: bool
    """False if `key` or `once` found an earlier run."""


class AsyncAgentRun(AsyncCommand):
    snapshot_id: str
    """The disk as it was just before the agent started."""
