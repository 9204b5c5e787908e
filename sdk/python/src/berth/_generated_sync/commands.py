# Generated from _async/commands.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from base64 import b64encode
from contextlib import suppress
from functools import partial
from typing import Any, Literal, overload

from typing_extensions import Unpack

from berth._generated_sync.api import POLL_SECONDS
from berth._generated_sync.command import AgentRun, Command, StartedCommand, result_from_base64, wants_bytes
from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._generated_sync.upload import Content, Upload
from berth._errors import BerthError
from berth._generated_api import routes
from berth._generated_api.keywords import AgentSettings, CommandSettings, StartSettings
from berth._results import CommandResult
from berth._runtime.on_threads import Event, Job
from berth._values import CommandLine, Size
from berth._wire.encoding import invocation

# More input than this is streamed, since a request's size is limited.
_INLINE_INPUT_BYTES = 256 * 1024
_KILL_SECONDS = 2


class Commands(Part):
    def get(self, id: str) -> Command:
        """Finds a command again by its id, whoever started it."""
        return Command(self._api, self._call(routes.getCommand, id))


class MachineCommands(Part):
    def start(self, command: CommandLine | None, **settings: Unpack[StartSettings]) -> StartedCommand:
        """Starts a command, and returns once it runs. With None and a `tty`, that is the user's login shell."""
        body = {**invocation(command), **settings}
        return StartedCommand(self._api, self._call(routes.startCommand, body=body))

    def list(self, *, state: Literal["running", "exited", "interrupted"] | None = None) -> Stream[Command]:
        """Newest first."""
        return self._pages(partial(Command, self._api), routes.listCommands, state=state)


class MachineAgents(Part):
    def start(self, agent: str, prompt: str, **settings: Unpack[AgentSettings]) -> AgentRun:
        """Takes a snapshot and starts a coding agent, such as "claude", as a command that outlives this client."""
        body = {"agent": agent, "prompt": prompt, **settings}
        return AgentRun(self._api, self._call(routes.startAgent, body=body))


class MachineExec(Part):
    @overload
    def exec(
        self,
        command: CommandLine,
        *,
        stdin: Content | None = ...,
        encoding: Literal["utf8"] = ...,
        max_output: Size | None = ...,
        **settings: Unpack[CommandSettings],
    ) -> CommandResult[str]: ...
    @overload
    def exec(
        self,
        command: CommandLine,
        *,
        stdin: Content | None = ...,
        encoding: Literal["bytes"],
        max_output: Size | None = ...,
        **settings: Unpack[CommandSettings],
    ) -> CommandResult[bytes]: ...
    def exec(
        self,
        command: CommandLine,
        *,
        stdin: Content | None = None,
        encoding: Any = "utf8",
        max_output: Size | None = None,
        **settings: Any,
    ) -> CommandResult[Any]:
        """Runs a command to its end, however long that takes, and across restarts of the server.

        A non-zero exit code is a result, not an error. `stdin` may be of any size.

            result = machine.exec("npm test", cwd="/root/app", timeout="10m")
        """
        as_bytes = wants_bytes(encoding)
        upload = None if stdin is None else Upload(stdin)
        inline = upload.whole if upload else None
        if upload and (inline is None or len(inline) > _INLINE_INPUT_BYTES):
            body = {**invocation(command), **settings, "interactive": True}
            started = StartedCommand(self._api, self._call(routes.startCommand, body=body))
            if started.created:
                _feed_until_it_ends(started, upload)
            running: Command = started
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
            answer = self._call(routes.exec, body=body)
            if answer["state"] != "running":
                return result_from_base64(answer, as_bytes=as_bytes) if exact else CommandResult(answer)
            running = Command(self._api, answer)
        result: CommandResult[Any] = running.result(encoding=encoding, max_output=max_output)
        return result


def _feed_until_it_ends(command: Command, upload: Upload) -> None:
    """It may end while its input has nothing more to say, and has not ended either."""
    failures: list[Exception] = []
    fed = Event()

    def kill() -> None:
        # Left alone it would wait for ever, and closing its stdin would pass half of the input off as all of it.
        if command.state == "running" and not fed.is_set():
            with suppress(BerthError):
                command.kill()

    def feed() -> None:
        try:
            if command.write(upload.chunks()):
                command.close_stdin()
            fed.set()
        except Exception as error:
            failures.append(error)
            kill()

    feeding = Job(feed)
    try:
        command.wait()
    except BaseException:
        Job(kill).wait(_KILL_SECONDS)
        raise
    finally:
        feeding.stop()
    if failures:
        raise failures[0]
