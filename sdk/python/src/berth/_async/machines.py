from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from typing_extensions import Unpack

from berth._async.machine import AsyncMachine, AsyncMachineRef
from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream
from berth._async.upload import AsyncContent
from berth._generated_api import routes
from berth._generated_api.errors import NotFoundError
from berth._generated_api.keywords import MachineSettings
from berth._runtime.on_asyncio import to_the_end
from berth._values import LabelFilter


class AsyncFoundOrCreated(NamedTuple):
    machine: AsyncMachine
    created: bool


class AsyncMachines(AsyncPart):
    async def create(self, name: str | None = None, **settings: Unpack[MachineSettings]) -> AsyncMachine:
        """Creates a machine, and returns once it takes commands.

        machine = await berth.machines.create("dev", memory="4G", sleep_after=timedelta(minutes=10))
        """
        return AsyncMachine(self._api, await self._call(routes.createMachine, body={"name": name, **settings}))

    async def get_or_create(self, name: str, **settings: Unpack[MachineSettings]) -> AsyncFoundOrCreated:
        """Returns the machine of this name unchanged, or creates it. In a race, exactly one caller sees `created`."""
        answer = await self._call(routes.createMachine, body={"name": name, **settings, "if_missing": True})
        return AsyncFoundOrCreated(AsyncMachine(self._api, answer), answer["created"])

    @asynccontextmanager
    async def temporary(
        self, name: str | None = None, **settings: Unpack[MachineSettings]
    ) -> AsyncIterator[AsyncMachine]:
        """A new machine for a `with` block, deleted when that is left. Give a `ttl` too, in case this process dies."""
        machine = await self.create(name, **settings)
        try:
            yield machine
        finally:
            with suppress(NotFoundError):
                await to_the_end(machine.delete)

    async def get(self, machine: str) -> AsyncMachine:
        """By name or id."""
        return await self.ref(machine).refresh()

    def ref(self, machine: str) -> AsyncMachineRef:
        """A machine's methods without its fields, which saves the request that `get` makes."""
        return AsyncMachineRef(self._api, machine)

    def list(self, *, labels: LabelFilter | None = None, state: str | None = None) -> AsyncStream[AsyncMachine]:
        """Oldest first."""
        return self._pages(partial(AsyncMachine, self._api), routes.listMachines, labels=labels, state=state)

    async def import_(self, file: AsyncContent, *, name: str | None = None) -> AsyncMachine:
        """Makes a machine from an export: a local file's path, or its bytes. It arrives archived."""
        upload = Path(file) if isinstance(file, str) else file
        return AsyncMachine(self._api, await self._call(routes.importMachine, query={"name": name}, upload=upload))
