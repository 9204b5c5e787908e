# Generated from _async/tasks.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypeVar, overload

from berth._generated_sync.api import Api
from berth._generated_sync.once import run_once
from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._generated_api import routes
from berth._generated_api.models import Attempt, Brief, Checkpoint, CheckpointInfo, Decision, OnceRun, TaskInfo
from berth._runtime.on_threads import Eventually
from berth._values import seconds, several
from berth._wire.model import Handle, Json

T = TypeVar("T")


class Checkpoints(Part):
    def save(
        self, data: Any, *, note: str | None = None, if_version: int | None = None, snapshot: bool | None = None
    ) -> Checkpoint:
        """Saves the plan and its progress, as any JSON.

        With `if_version`, only if the last one has that version (0 for none). `snapshot` ties the disk to it.
        """
        body = {"data": data, "note": note, "if_version": if_version, "snapshot": snapshot}
        return Checkpoint(self._call(routes.saveCheckpoint, body=body))

    def get(self, *, version: int | None = None) -> Checkpoint | None:
        """The last one, or None if there is none. With `version`, that one."""
        found = (self._call(routes.getCheckpoint, query={"version": version}))["checkpoint"]
        return None if found is None else Checkpoint(found)

    def list(self) -> Stream[CheckpointInfo]:
        """Of every branch, newest first, without their data."""
        return self._pages(CheckpointInfo, routes.listCheckpoints)


class TaskRef(Part):
    """An agent's memory, which outlives its machines."""

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self._api, *self._about)

    def _adopt(self, raw: Json) -> "Task":
        return Task(self._api, raw)

    def refresh(self) -> "Task":
        """Fetches its fields."""
        return self._adopt(self._call(routes.getTask))

    def update(self, *, prompt: str) -> "Task":
        return self._adopt(self._call(routes.updateTask, body={"prompt": prompt}))

    def end(self, *, outcome: str | None = None) -> "Task":
        """Marks it as ended. All that it holds is kept, and `machines.create(task=...)` opens it again."""
        return self._adopt(self._call(routes.endTask, body={"outcome": outcome}))

    def delete(self) -> None:
        """Deletes it and all that it holds. No machine may have it."""
        self._call(routes.deleteTask)

    def decide(self, text: str, *, why: str, rejected: str | Sequence[str] = ()) -> Decision:
        return Decision(self._call(routes.decide, body={"text": text, "why": why, "rejected": several(rejected)}))

    def decisions(self) -> Stream[Decision]:
        """Oldest first."""
        return self._pages(Decision, routes.listDecisions)

    def tried(
        self, query: str | None = None, *, failed: bool | None = None, limit: int | None = None
    ) -> list[Attempt]:
        """Earlier commands and how they ended, in any machine of the task. The best match comes first."""
        found = self._call(routes.searchAttempts, query={"query": query, "failed": failed, "limit": limit})
        return [Attempt(item) for item in found["items"]]

    def brief(self, *, budget: int | None = None) -> Brief:
        """Where it stands, as text for a model, within `budget` tokens (2,000 by default)."""
        return Brief(self._call(routes.getBrief, query={"budget": budget}))

    @overload
    def once(self, key: str, work: Callable[[], Eventually[T]], *, lease: timedelta | float = ...) -> T: ...
    @overload  # In the blocking client the two are the same.
    def once(  # type: ignore[overload-cannot-match, unused-ignore]
        self, key: str, work: Callable[[], T], *, lease: timedelta | float = ...
    ) -> T: ...
    def once(self, key: str, work: Callable[[], Any], *, lease: timedelta | float = 30) -> Any:
        """Runs `work` once in the task, whoever asks.

        Every asker gets its result, as it comes back from JSON, and one that comes while it runs waits. If it raised,
        later askers get OnceFailedError; if its asker was silent for `lease`, OutcomeUnknownError.

            url = task.once("open-pr", open_pull_request)
        """
        return run_once(self._api, self._about[0], key, work, seconds(lease))

    def keys(self) -> Stream[OnceRun]:
        """What was run under a key, by `once` or by a command. Oldest first."""
        return self._pages(OnceRun, routes.listOnceRuns)

    def settle(self, key: str, as_: Literal["done", "retry"], *, result: Any = None) -> None:
        """Says that a key's work was `done` after all, or frees the key for a `retry`."""
        given = {} if result is None else {"result": result}
        self._call(routes.settleOnce, body={"key": key, "as": as_, **given})


class Task(Handle, TaskInfo, TaskRef):
    """A task, with its fields as last seen."""

    def __init__(self, api: Api, raw: Json) -> None:
        self._load(raw)
        TaskRef.__init__(self, api, self.id)

    def _adopt(self, raw: Json) -> "Task":
        self._load(raw)
        return self


class MachineTask(TaskRef):
    """Whichever task is the machine's current one at each call, with the machine's own branch of checkpoints."""

    def start(self, *, prompt: str | None = None) -> Task:
        """Gives the machine a new task."""
        return self._adopt(self._call(routes.startTask, body={"prompt": prompt}))

    def report(self, command: str, *, exit_code: int, cwd: str | None = None, output: str | None = None) -> None:
        """Tells it of a command that Berth did not start, for `tried`, the brief and the timeline."""
        body = {"command": command, "exitCode": exit_code, "cwd": cwd, "output": output}
        self._call(routes.reportAttempt, body=body)


class Tasks(Part):
    def get(self, task: str) -> Task:
        """By id, or by a machine that has it. Inside a machine, "self" is that machine."""
        return self.ref(task).refresh()

    def ref(self, task: str) -> TaskRef:
        """The same, without asking the server."""
        return TaskRef(self._api, task)

    def list(
        self, *, state: Literal["open", "ended"] | None = None, machine: str | None = None
    ) -> Stream[Task]:
        """Newest first."""
        return self._pages(partial(Task, self._api), routes.listTasks, state=state, machine=machine)
