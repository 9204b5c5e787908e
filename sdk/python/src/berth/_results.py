"""Results that differ from what the wire carries."""

from datetime import datetime
from typing import Generic, Literal, NamedTuple, TypeVar

from berth._generated_api.models import BuiltStep, CommandInfo, Effect, Environment, RebuildReport, Snapshot
from berth._wire.model import Json, Model

__all__ = [
    "BuiltEnvironment",
    "CommandResult",
    "Download",
    "KeepResult",
    "OutputChunk",
    "RebuildResult",
    "RecoveryResult",
    "RollbackResult",
]

Output = TypeVar("Output", str, bytes)
M = TypeVar("M")


class CommandResult(CommandInfo, Generic[Output]):
    stdout: Output
    stderr: Output
    truncated: bool
    """There is output beyond this. Read on with `output(cursor=...)` of the command."""
    cursor: int


class OutputChunk(NamedTuple):
    stream: Literal["stdout", "stderr"]
    data: bytes
    cursor: int
    """Where to read on from, after this chunk."""
    cut: int = 0
    """Bytes that the server dropped here to bound its log. Where this is not 0, `data` is empty."""


class Download(NamedTuple):
    skipped: list[str]
    """The devices, pipes and sockets that were left out."""


class BuiltEnvironment(Environment):
    steps: list[BuiltStep]


class _WithMachine(Model, Generic[M]):
    machine: M

    def __init__(self, raw: Json, machine: M) -> None:
        super().__init__(raw)
        self.machine = machine


class RollbackResult(_WithMachine[M]):
    undo: Snapshot | None
    """The disk as it was just before."""
    effects: list[Effect]
    """Writes since the snapshot, which a rollback cannot undo: the newest 100 of `effect_count`."""
    effect_count: int


class RecoveryResult(_WithMachine[M]):
    uploaded_at: datetime
    """Its disk is as it was then. What it wrote later is not in it."""


class KeepResult(_WithMachine[M]):
    effects: list[Effect]
    """What became of the writes that it held, in order."""
    siblings: list[str]
    """The names of the forks that lost."""


class RebuildResult(_WithMachine[M], RebuildReport):
    pass
