from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypeVar, overload

from berth._async.api import AsyncApi
from berth._async.once import run_once
from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream
from berth._generated_api import routes
from berth._generated_api.models import Attempt, Brief, Checkpoint, CheckpointInfo, Decision, OnceRun, TaskInfo
from berth._runtime.on_asyncio import Eventually
from berth._values import seconds, several
from berth._wire.model import Handle, Json

T = TypeVar("T")


class AsyncCheckpoints(AsyncPart):
    async def save(
        self, data: Any, *, note: str | None = None, if_version: int | None = None, snapshot: bool | None = None
    ) -> Checkpoint:
        """Saves the plan and its progress, as any JSON.

        With `if_version`, only if the last one has that version (0 for none). `snapshot` ties the disk to it.
        """
        body = {"data": data, "note": note, "if_version": if_version, "snapshot": snapshot}
        return Checkpoint(await self._call(routes.saveCheckpoint, body=body))

    async def get(self, *, version: int | None = None) -> Checkpoint | None:
        """The last one, or None if there is none. With `version`, that one."""
        found = (await self._call(routes.getCheckpoint, query={"version": version}))["checkpoint"]
        return None if found is None else Checkpoint(found)

    def list(self) -> AsyncStream[CheckpointInfo]:
        """Of every branch, newest first, without their data."""
        return self._pages(CheckpointInfo, routes.listCheckpoints)


class AsyncTaskRef(AsyncPart):
    """An agent's memory, which outlives its machines."""

    @property
    def checkpoints(self) -> AsyncCheckpoints:
        return AsyncCheckpoints(self._api, *self._about)

    def _adopt(self, raw: Json) -> "AsyncTask":
        return AsyncTask(self._api, raw)

    async def refresh(self) -> "AsyncTask":
        """Fetches its fields."""
        return self._adopt(await self._call(routes.getTask))

    async def update(self, *, prompt: str) -> "AsyncTask":
        return self._adopt(await self._call(routes.updateTask, body={"prompt": prompt}))

    async def end(self, *, outcome: str | None = None) -> "AsyncTask":
        """Marks it as ended. All that it holds is kept, and `machines.create(task=...)` opens it again."""
        return self._adopt(await self._call(routes.endTask, body={"outcome": outcome}))

    async def delete(self) -> None:
        """Deletes it and all that it holds. No machine may have it."""
        await self._call(routes.deleteTask)

    async def decide(self, text: str, *, why: str, rejected: str | Sequence[str] = ()) -> Decision:
        return Decision(await self._call(routes.decide, body={"text": text, "why": why, "rejected": several(rejected)}))

    def decisions(self) -> AsyncStream[Decision]:
        """Oldest first."""
        return self._pages(Decision, routes.listDecisions)

    async def tried(
        self, query: str | None = None, *, failed: bool | None = None, limit: int | None = None
    ) -> list[Attempt]:
        """Earlier commands and how they ended, in any machine of the task. The best match comes first."""
        found = await self._call(routes.searchAttempts, query={"query": query, "failed": failed, "limit": limit})
        return [Attempt(item) for item in found["items"]]

    async def brief(self, *, budget: int | None = None) -> Brief:
        """Where it stands, as text for a model, within `budget` tokens (2,000 by default)."""
        return Brief(await self._call(routes.getBrief, query={"budget": budget}))

    @overload
    async def once(self, key: str, work: Callable[[], Eventually[T]], *, lease: timedelta | float = ...) -> T: ...
    @overload  # In the blocking client the two are the same.
    async def once(  # type: ignore[overload-cannot-match, unused-ignore]
        self, key: str, work: Callable[[], T], *, lease: timedelta | float = ...
    ) -> T: ...
    async def once(self, key: str, work: Callable[[], Any], *, lease: timedelta | float = 30) -> Any:
        """Runs `work` once in the task, whoever asks.

        Every asker gets its result, as it comes back from JSON, and one that comes while it runs waits. If it raised,
        later askers get OnceFailedError; if its asker was silent for `lease`, OutcomeUnknownError.

            url = await task.once("open-pr", open_pull_request)
        """
        return await run_once(self._api, self._about[0], key, work, seconds(lease))

    def keys(self) -> AsyncStream[OnceRun]:
        """What was run under a key, by `once` or by a command. Oldest first."""
        return self._pages(OnceRun, routes.listOnceRuns)

    async def settle(self, key: str, as_: Literal["done", "retry"], *, result: Any = None) -> None:
        """Says that a key's work was `done` after all, or frees the key for a `retry`."""
        given = {} if result is None else {"result": result}
        await self._call(routes.settleOnce, body={"key": key, "as": as_, **given})


class AsyncTask(Handle, TaskInfo, AsyncTaskRef):
    """A task, with its fields as last seen."""

    def __init__(self, api: AsyncApi, raw: Json) -> None:
        self._load(raw)
        AsyncTaskRef.__init__(self, api, self.id)

    def _adopt(self, raw: Json) -> "AsyncTask":
        self._load(raw)
        return self


class AsyncMachineTask(AsyncTaskRef):
    """Whichever task is the machine's current one at each call, with the machine's own branch of checkpoints."""

    async def start(self, *, prompt: str | None = None) -> AsyncTask:
        """Gives the machine a new task."""
        return self._adopt(await self._call(routes.startTask, body={"prompt": prompt}))

    async def report(self, command: str, *, exit_code: int, cwd: str | None = None, output: str | None = None) -> None:
        """Tells it of a command that Berth did not start, for `tried`, the brief and the timeline."""
        body = {"command": command, "exitCode": exit_code, "cwd": cwd, "output": output}
        await self._call(routes.reportAttempt, body=body)


class AsyncTasks(AsyncPart):
    async def get(self, task: str) -> AsyncTask:
        """By id, or by a machine that has it. Inside a machine, "self" is that machine."""
        return await self.ref(task).refresh()

    def ref(self, task: str) -> AsyncTaskRef:
        """The same, without asking the server."""
        return AsyncTaskRef(self._api, task)

    def list(
        self, *, state: Literal["open", "ended"] | None = None, machine: str | None = None
    ) -> AsyncStream[AsyncTask]:
        """Newest first."""
        return self._pages(partial(AsyncTask, self._api), routes.listTasks, state=state, machine=machine)
