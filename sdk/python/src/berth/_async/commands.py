from base64 import b64encode
from contextlib import suppress
from functools import partial
from typing import Any, Literal, overload

from typing_extensions import Unpack

from berth._async.api import POLL_SECONDS
from berth._async.command import AsyncAgentRun, AsyncCommand, AsyncStartedCommand, result_from_base64, wants_bytes
from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream
from berth._async.upload import AsyncContent, AsyncUpload
from berth._errors import BerthError
from berth._generated_api import routes
from berth._generated_api.keywords import AgentSettings, CommandSettings, StartSettings
from berth._results import CommandResult
from berth._runtime.on_asyncio import Event, Job
from berth._values import CommandLine, Size
from berth._wire.encoding import invocation

# More input than this is streamed, since a request's size is limited.
_INLINE_INPUT_BYTES = 256 * 1024
_KILL_SECONDS = 2


class AsyncCommands(AsyncPart):
    async def get(self, id: str) -> AsyncCommand:
        """Finds a command again by its id, whoever started it."""
        return AsyncCommand(self._api, await self._call(routes.getCommand, id))


class AsyncMachineCommands(AsyncPart):
    async def start(self, command: CommandLine | None, **settings: Unpack[StartSettings]) -> AsyncStartedCommand:
        """Starts a command, and returns once it runs. With None and a `tty`, that is the user's login shell."""
        body = {**invocation(command), **settings}
        return AsyncStartedCommand(self._api, await self._call(routes.startCommand, body=body))

    def list(self, *, state: Literal["running", "exited", "interrupted"] | None = None) -> AsyncStream[AsyncCommand]:
        """Newest first."""
        return self._pages(partial(AsyncCommand, self._api), routes.listCommands, state=state)


class AsyncMachineAgents(AsyncPart):
    async def start(self, agent: str, prompt: str, **settings: Unpack[AgentSettings]) -> AsyncAgentRun:
        """Takes a snapshot and starts a coding agent, such as "claude", as a command that outlives this client."""
        body = {"agent": agent, "prompt": prompt, **settings}
        return AsyncAgentRun(self._api, await self._call(routes.startAgent, body=body))


class AsyncMachineExec(AsyncPart):
    @overload
    async def exec(
        self,
        command: CommandLine,
        *,
        stdin: AsyncContent | None = ...,
        encoding: Literal["utf8"] = ...,
        max_output: Size | None = ...,
        **settings: Unpack[CommandSettings],
    ) -> CommandResult[str]: ...
    @overload
    async def exec(
        self,
        command: CommandLine,
        *,
        stdin: AsyncContent | None = ...,
        encoding: Literal["bytes"],
        max_output: Size | None = ...,
        **settings: Unpack[CommandSettings],
    ) -> CommandResult[bytes]: ...
    async def exec(
        self,
        command: CommandLine,
        *,
        stdin: AsyncContent | None = None,
        encoding: Any = "utf8",
        max_output: Size | None = None,
        **settings: Any,
    ) -> CommandResult[Any]:
        """Runs a command to its end, however long that takes, and across restarts of the server.

        A non-zero exit code is a result, not an error. `stdin` may be of any size.

            result = await machine.exec("npm test", cwd="/root/app", timeout="10m")
        """
        as_bytes = wants_bytes(encoding)
        upload = None if stdin is None else AsyncUpload(stdin)
        inline = upload.whole if upload else None
        if upload and (inline is None or len(inline) > _INLINE_INPUT_BYTES):
            body = {**invocation(command), **settings, "interactive": True}
            started = AsyncStartedCommand(self._api, await self._call(routes.startCommand, body=body))
            if started.created:
                await _feed_until_it_ends(started, upload)
            running: AsyncCommand = started
        else:
            exact = as_bytes or inline is not None
            body = {
                **invocation(command),
                **settings,
                "stdin": None if inline is None else b64encode(inline).decode(),
                "encoding": "base64" if exact else "utf8",
                "max_output": max_output,
                "wait": POLL_SECONDS,
            }
            answer = await self._call(routes.exec, body=body)
            if answer["state"] != "running":
                return result_from_base64(answer, as_bytes=as_bytes) if exact else CommandResult(answer)
            running = AsyncCommand(self._api, answer)
        result: CommandResult[Any] = await running.result(encoding=encoding, max_output=max_output)
        return result


async def _feed_until_it_ends(command: AsyncCommand, upload: AsyncUpload) -> None:
    """It may end while its input has nothing more to say, and has not ended either."""
    failures: list[Exception] = []
    fed = Event()

    async def kill() -> None:
        # Left alone it would wait for ever, and closing its stdin would pass half of the input off as all of it.
        if command.state == "running" and not fed.is_set():
            with suppress(BerthError):
                await command.kill()

    async def feed() -> None:
        try:
            if await command.write(upload.chunks()):
                await command.close_stdin()
            fed.set()
        except Exception as error:
            failures.append(error)
            await kill()

    feeding = Job(feed)
    try:
        await command.wait()
    except BaseException:
        await Job(kill).wait(_KILL_SECONDS)
        raise
    finally:
        await feeding.stop()
    if failures:
        raise failures[0]
