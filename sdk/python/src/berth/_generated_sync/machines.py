# Generated from _async/machines.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from typing_extensions import Unpack

from berth._generated_sync.machine import Machine, MachineRef
from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._generated_sync.upload import Content
from berth._generated_api import routes
from berth._generated_api.errors import NotFoundError
from berth._generated_api.keywords import MachineSettings
from berth._runtime.on_threads import to_the_end
from berth._values import LabelFilter


class FoundOrCreated(NamedTuple):
    machine: Machine
    created: bool


class Machines(Part):
    def create(self, name: str | None = None, **settings: Unpack[MachineSettings]) -> Machine:
        """Creates a machine, and returns once it takes commands.

        machine = berth.machines.create("dev", memory="4G", sleep_after=timedelta(minutes=10))
        """
        return Machine(self._api, self._call(routes.createMachine, body={"name": name, **settings}))

    def get_or_create(self, name: str, **settings: Unpack[MachineSettings]) -> FoundOrCreated:
        """Returns the machine of this name unchanged, or creates it. In a race, exactly one caller sees `created`."""
        answer = self._call(routes.createMachine, body={"name": name, **settings, "if_missing": True})
        return FoundOrCreated(Machine(self._api, answer), answer["created"])

    @contextmanager
    def temporary(
        self, name: str | None = None, **settings: Unpack[MachineSettings]
    ) -> Iterator[Machine]:
        """A new machine for a `with` block, deleted when that is left. Give a `ttl` too, in case this process dies."""
        machine = self.create(name, **settings)
        try:
            yield machine
        finally:
            with suppress(NotFoundError):
                to_the_end(machine.delete)

    def get(self, machine: str) -> Machine:
        """By name or id."""
        return self.ref(machine).refresh()

    def ref(self, machine: str) -> MachineRef:
        """A machine's methods without its fields, which saves the request that `get` makes."""
        return MachineRef(self._api, machine)

    def list(self, *, labels: LabelFilter | None = None, state: str | None = None) -> Stream[Machine]:
        """Oldest first."""
        return self._pages(partial(Machine, self._api), routes.listMachines, labels=labels, state=state)

    def import_(self, file: Content, *, name: str | None = None) -> Machine:
        """Makes a machine from an export: a local file's path, or its bytes. It arrives archived."""
        upload = Path(file) if isinstance(file, str) else file
        return Machine(self._api, self._call(routes.importMachine, query={"name": name}, upload=upload))
