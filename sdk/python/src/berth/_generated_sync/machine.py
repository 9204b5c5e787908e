# Generated from _async/machine.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Mapping

from typing_extensions import Unpack

from berth._generated_sync.api import POLL_SECONDS, Api
from berth._generated_sync.browser import Browser
from berth._generated_sync.commands import MachineAgents, MachineCommands, MachineExec
from berth._generated_sync.desktop import Desktop
from berth._generated_sync.effects import Effects
from berth._generated_sync.files import Files
from berth._generated_sync.network import MachineNetwork, MachineSecrets
from berth._generated_sync.ports import MachinePorts
from berth._generated_sync.save import save_file
from berth._generated_sync.services import Services
from berth._generated_sync.snapshots import Snapshots
from berth._generated_sync.stream import Stream
from berth._generated_sync.tasks import MachineTask
from berth._generated_sync.timeline import Timeline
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


class MachineRef(MachineExec, MachinePorts):
    """What can be done to a machine. A command or a file call wakes it first, unless its `auto_resume` is off."""

    def __init__(self, api: Api, machine: str) -> None:
        super().__init__(api, machine)
        self.commands = MachineCommands(api, machine)
        self.task = MachineTask(api, machine)
        self.agents = MachineAgents(api, machine)
        self.files = Files(api, machine)
        self.timeline = Timeline(api, machine=machine)
        self.services = Services(api, machine)
        self.network = MachineNetwork(api, machine)
        self.secrets = MachineSecrets(api, machine)
        self.desktop = Desktop(api, machine)
        self.browser = Browser(api, machine)

    def _adopt(self, raw: Json) -> "Machine":
        return Machine(self._api, raw)

    def refresh(self) -> "Machine":
        """Fetches its fields again."""
        return self._adopt(self._call(routes.getMachine))

    def update(self, **changes: Unpack[MachineChanges]) -> "Machine":
        """Changes its settings in place. None lifts a duration, or removes a variable or a label."""
        return self._adopt(self._call(routes.updateMachine, body=changes))

    def sleep(self) -> "Machine":
        """Freezes it, keeping its memory."""
        return self._adopt(self._call(routes.sleepMachine))

    def archive(self, *, live: bool | None = None) -> "Machine":
        """Shuts it down, keeping its disk (and with `live`, its memory)."""
        return self._adopt(self._call(routes.archiveMachine, body={"live": live}))

    def resume(self) -> "Machine":
        return self._adopt(self._call(routes.resumeMachine))

    def restart(self) -> "Machine":
        return self._adopt(self._call(routes.restartMachine))

    def recover(self) -> "RecoveryResult[Machine]":
        """If its host is lost: brings it back on another from its last upload, without what it wrote since."""
        answer = self._call(routes.recoverMachine)
        return RecoveryResult(answer, self._adopt(answer["machine"]))

    def delete(self) -> None:
        """Deletes it, with its disk and its unnamed snapshots."""
        self._call(routes.deleteMachine)

    def stats(self) -> MachineStats:
        """What it is using now. This does not wake it."""
        return MachineStats(self._call(routes.getMachineUsage))

    def snapshot(
        self, name: str | None = None, *, labels: Mapping[str, str] | None = None, live: bool | None = None
    ) -> Snapshot:
        """Saves its disk as it is at this instant, and with `live` its memory."""
        return Snapshot(self._call(routes.createSnapshot, body={"name": name, "labels": labels, "live": live}))

    def snapshots(self, *, labels: LabelFilter | None = None) -> Stream[Snapshot]:
        """Oldest first."""
        return Snapshots(self._api).list(machine=self._about[0], labels=labels)

    def fork(self, **settings: Unpack[ForkSettings]) -> "list[Machine]":
        """Makes independent copies. If only some can be made, it raises a ForkError that holds those."""
        answers = (self._call(routes.forkMachine, body=settings))["forks"]
        forks = [Machine(self._api, each["machine"]) for each in answers if each["machine"]]
        failures = [ForkFailure(each["name"], from_problem(each["error"])) for each in answers if each["error"]]
        if failures:
            raise ForkError(forks, failures) from failures[0].error
        return forks

    def rollback(self, to: SnapshotReference, *, snapshot_first: bool = True) -> "RollbackResult[Machine]":
        """Puts its disk back to a snapshot. The present is saved first, so that this can be undone."""
        answer = self._call(routes.rollbackMachine, body={"snapshot": to, "snapshot_first": snapshot_first})
        return RollbackResult(answer, self._adopt(answer["machine"]))

    def keep(
        self, *, discard_held: bool | None = None, rm_siblings: bool | None = None
    ) -> "KeepResult[Machine]":
        """Sends a speculative fork's writes in order, and rejects its siblings'.

        It raises at the first that fails, and can be called again.
        """
        answer = self._call(routes.keepMachine, body={"discard_held": discard_held, "rm_siblings": rm_siblings})
        return KeepResult(answer, self._adopt(answer["machine"]))

    def effects(self, **filter: Unpack[EffectFilter]) -> Stream[Effect]:
        """The ledger of its task, oldest first."""
        return Effects(self._api).list(machine=self._about[0], **filter)

    def diff(
        self,
        from_: SnapshotReference | None = None,
        to: SnapshotReference | None = None,
        *,
        path: StrPath | None = None,
        patch: bool | None = None,
        all: bool | None = None,
    ) -> Stream[Change]:
        """The paths that differ: by default, between its latest snapshot and now.

        `patch` adds a unified diff of each text file, and `all` what every boot writes.
        """
        query = {"from": from_, "to": to, "path": path, "patch": patch, "all": all}
        return self._request(routes.diffMachine, query=query).lines(Change)

    def export(self, file: StrPath) -> None:
        """Saves it and its image as one local file, for `machines.import_`. The file appears only once it is whole."""
        save_file(self._request(routes.exportMachine), file)

    def export_stream(self) -> Stream[bytes]:
        """The bytes that `export` would save."""
        return self._request(routes.exportMachine).chunks()

    def rebuild(self, **settings: Unpack[RebuildSettings]) -> "RebuildResult[Machine]":
        """Moves it to another image, keeping /root, /home, Docker's data and `keep`. If this fails, it is as it was."""
        answer = self._call(routes.rebuildMachine, body=settings)
        return RebuildResult(answer, self._adopt(answer["machine"]))

    def last_rebuild(self) -> RebuildReport:
        return RebuildReport(self._call(routes.getLastRebuild))

    def wait_for_packages(self) -> PackageReport:
        """Waits until this boot has applied /root/berth.packages, or the machine stops. A failure is a result."""
        while True:
            report = PackageReport(self._call(routes.getPackages, query={"wait": POLL_SECONDS}))
            if report.state not in ("checking", "installing"):
                return report
            if (self.refresh()).state in ("asleep", "archived", "failed"):
                return report

    def apply_packages(self, *, wait: bool = True) -> PackageReport:
        """Applies /root/berth.packages now."""
        report = PackageReport(self._call(routes.applyPackages))
        return self.wait_for_packages() if wait else report


class Machine(Handle, MachineInfo, MachineRef):
    """A Linux computer. Its fields are as last seen: a call that returns a machine updates and returns this one."""

    def __init__(self, api: Api, raw: Json) -> None:
        self._load(raw)
        MachineRef.__init__(self, api, self.id)

    def _adopt(self, raw: Json) -> "Machine":
        self._load(raw)
        return self
