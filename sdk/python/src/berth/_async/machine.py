from collections.abc import Mapping

from typing_extensions import Unpack

from berth._async.api import POLL_SECONDS, AsyncApi
from berth._async.browser import AsyncBrowser
from berth._async.commands import AsyncMachineAgents, AsyncMachineCommands, AsyncMachineExec
from berth._async.desktop import AsyncDesktop
from berth._async.effects import AsyncEffects
from berth._async.files import AsyncFiles
from berth._async.network import AsyncMachineNetwork, AsyncMachineSecrets
from berth._async.ports import AsyncMachinePorts
from berth._async.save import save_file
from berth._async.services import AsyncServices
from berth._async.snapshots import AsyncSnapshots
from berth._async.stream import AsyncStream
from berth._async.tasks import AsyncMachineTask
from berth._async.timeline import AsyncTimeline
from berth._errors import ForkError, ForkFailure
from berth._generated_api import routes
from berth._generated_api.keywords import EffectFilter, ForkSettings, MachineChanges, RebuildSettings
from berth._generated_api.models import (
    Change,
    Effect,
    MachineInfo,
    MachineStats,
    PackageReport,
    RebuildReport,
    Snapshot,
)
from berth._results import KeepResult, RebuildResult, RecoveryResult, RollbackResult
from berth._values import LabelFilter, SnapshotReference, StrPath
from berth._wire.model import Handle, Json
from berth._wire.problems import from_problem


class AsyncMachineRef(AsyncMachineExec, AsyncMachinePorts):
    """What can be done to a machine. A command or a file call wakes it first, unless its `auto_resume` is off."""

    def __init__(self, api: AsyncApi, machine: str) -> None:
        super().__init__(api, machine)
        self.commands = AsyncMachineCommands(api, machine)
        self.task = AsyncMachineTask(api, machine)
        self.agents = AsyncMachineAgents(api, machine)
        self.files = AsyncFiles(api, machine)
        self.timeline = AsyncTimeline(api, machine=machine)
        self.services = AsyncServices(api, machine)
        self.network = AsyncMachineNetwork(api, machine)
        self.secrets = AsyncMachineSecrets(api, machine)
        self.desktop = AsyncDesktop(api, machine)
        self.browser = AsyncBrowser(api, machine)

    def _adopt(self, raw: Json) -> "AsyncMachine":
        return AsyncMachine(self._api, raw)

    async def refresh(self) -> "AsyncMachine":
        """Fetches its fields again."""
        return self._adopt(await self._call(routes.getMachine))

    async def update(self, **changes: Unpack[MachineChanges]) -> "AsyncMachine":
        """Changes its settings in place. None lifts a duration, or removes a variable or a label."""
        return self._adopt(await self._call(routes.updateMachine, body=changes))

    async def sleep(self) -> "AsyncMachine":
        """Freezes it, keeping its memory."""
        return self._adopt(await self._call(routes.sleepMachine))

    async def archive(self, *, live: bool | None = None) -> "AsyncMachine":
        """Shuts it down, keeping its disk (and with `live`, its memory)."""
        return self._adopt(await self._call(routes.archiveMachine, body={"live": live}))

    async def resume(self) -> "AsyncMachine":
        return self._adopt(await self._call(routes.resumeMachine))

    async def restart(self) -> "AsyncMachine":
        return self._adopt(await self._call(routes.restartMachine))

    async def recover(self) -> "RecoveryResult[AsyncMachine]":
        """If its host is lost: brings it back on another from its last upload, without what it wrote since."""
        answer = await self._call(routes.recoverMachine)
        return RecoveryResult(answer, self._adopt(answer["machine"]))

    async def delete(self) -> None:
        """Deletes it, with its disk and its unnamed snapshots."""
        await self._call(routes.deleteMachine)

    async def stats(self) -> MachineStats:
        """What it is using now. This does not wake it."""
        return MachineStats(await self._call(routes.getMachineUsage))

    async def snapshot(
        self, name: str | None = None, *, labels: Mapping[str, str] | None = None, live: bool | None = None
    ) -> Snapshot:
        """Saves its disk as it is at this instant, and with `live` its memory."""
        return Snapshot(await self._call(routes.createSnapshot, body={"name": name, "labels": labels, "live": live}))

    def snapshots(self, *, labels: LabelFilter | None = None) -> AsyncStream[Snapshot]:
        """Oldest first."""
        return AsyncSnapshots(self._api).list(machine=self._about[0], labels=labels)

    async def fork(self, **settings: Unpack[ForkSettings]) -> "list[AsyncMachine]":
        """Makes independent copies. If only some can be made, it raises a ForkError that holds those."""
        answers = (await self._call(routes.forkMachine, body=settings))["forks"]
        forks = [AsyncMachine(self._api, each["machine"]) for each in answers if each["machine"]]
        failures = [ForkFailure(each["name"], from_problem(each["error"])) for each in answers if each["error"]]
        if failures:
            raise ForkError(forks, failures) from failures[0].error
        return forks

    async def rollback(self, to: SnapshotReference, *, snapshot_first: bool = True) -> "RollbackResult[AsyncMachine]":
        """Puts its disk back to a snapshot. The present is saved first, so that this can be undone."""
        answer = await self._call(routes.rollbackMachine, body={"snapshot": to, "snapshot_first": snapshot_first})
        return RollbackResult(answer, self._adopt(answer["machine"]))

    async def keep(
        self, *, discard_held: bool | None = None, rm_siblings: bool | None = None
    ) -> "KeepResult[AsyncMachine]":
        """Sends a speculative fork's writes in order, and rejects its siblings'.

        It raises at the first that fails, and can be called again.
        """
        answer = await self._call(routes.keepMachine, body={"discard_held": discard_held, "rm_siblings": rm_siblings})
        return KeepResult(answer, self._adopt(answer["machine"]))

    def effects(self, **filter: Unpack[EffectFilter]) -> AsyncStream[Effect]:
        """The ledger of its task, oldest first."""
        return AsyncEffects(self._api).list(machine=self._about[0], **filter)

    def diff(
        self,
        from_: SnapshotReference | None = None,
        to: SnapshotReference | None = None,
        *,
        path: StrPath | None = None,
        patch: bool | None = None,
        all: bool | None = None,
    ) -> AsyncStream[Change]:
        """The paths that differ: by default, between its latest snapshot and now.

        `patch` adds a unified diff of each text file, and `all` what every boot writes.
        """
        query = {"from": from_, "to": to, "path": path, "patch": patch, "all": all}
        return self._request(routes.diffMachine, query=query).lines(Change)

    async def export(self, file: StrPath) -> None:
        """Saves it and its image as one local file, for `machines.import_`. The file appears only once it is whole."""
        await save_file(self._request(routes.exportMachine), file)

    def export_stream(self) -> AsyncStream[bytes]:
        """The bytes that `export` would save."""
        return self._request(routes.exportMachine).chunks()

    async def rebuild(self, **settings: Unpack[RebuildSettings]) -> "RebuildResult[AsyncMachine]":
        """Moves it to another image, keeping /root, /home, Docker's data and `keep`. If this fails, it is as it was."""
        answer = await self._call(routes.rebuildMachine, body=settings)
        return RebuildResult(answer, self._adopt(answer["machine"]))

    async def last_rebuild(self) -> RebuildReport:
        return RebuildReport(await self._call(routes.getLastRebuild))

    async def wait_for_packages(self) -> PackageReport:
        """Waits until this boot has applied /root/berth.packages, or the machine stops. A failure is a result."""
        while True:
            report = PackageReport(await self._call(routes.getPackages, query={"wait": POLL_SECONDS}))
            if report.state not in ("checking", "installing"):
                return report
            if (await self.refresh()).state in ("asleep", "archived", "failed"):
                return report

    async def apply_packages(self, *, wait: bool = True) -> PackageReport:
        """Applies /root/berth.packages now."""
        report = PackageReport(await self._call(routes.applyPackages))
        return await self.wait_for_packages() if wait else report


class AsyncMachine(Handle, MachineInfo, AsyncMachineRef):
    """A Linux computer. Its fields are as last seen: a call that returns a machine updates and returns this one."""

    def __init__(self, api: AsyncApi, raw: Json) -> None:
        self._load(raw)
        AsyncMachineRef.__init__(self, api, self.id)

    def _adopt(self, raw: Json) -> "AsyncMachine":
        self._load(raw)
        return self
