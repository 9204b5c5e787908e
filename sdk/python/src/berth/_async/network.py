from collections.abc import AsyncGenerator, Sequence
from typing import Literal

from typing_extensions import Unpack

from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream, streaming
from berth._generated_api import routes
from berth._generated_api.keywords import NetworkChanges, WriteSettings
from berth._generated_api.models import Grant, NetworkPolicy, NetworkReport, Secret
from berth._values import several


class AsyncMachineNetwork(AsyncPart):
    """What a machine may reach. A change is in force when it returns, also for open connections, and wakes nothing."""

    async def show(self) -> NetworkReport:
        """Its mode, rules, secrets and recent denials."""
        return NetworkReport(await self._call(routes.getNetwork))

    async def update(self, **changes: Unpack[NetworkChanges]) -> NetworkPolicy:
        """Several changes in one step: all are made, or none."""
        return NetworkPolicy(await self._call(routes.changeNetwork, body=changes))

    async def allow(self, rules: str | Sequence[str], **settings: Unpack[WriteSettings]) -> NetworkPolicy:
        """`settings` say what becomes of writes under these rules.

        await machine.network.allow("POST mail.example.test/send", writes="once", identity=["to", "subject"])
        """
        allowed = several(rules)
        if all(value is None for value in settings.values()):
            return await self.update(allow=allowed)
        return await self.update(allow=allowed, write_rules=[{"rule": rule, **settings} for rule in allowed])

    async def deny(self, rules: str | Sequence[str]) -> NetworkPolicy:
        """A deny rule wins over all else."""
        return await self.update(deny=several(rules))

    async def remove(self, rules: str | Sequence[str]) -> NetworkPolicy:
        """Takes rules out of every list."""
        return await self.update(remove=several(rules))

    async def set_mode(self, mode: Literal["closed", "allowlist", "open"]) -> NetworkPolicy:
        return await self.update(net=mode)


class AsyncMachineSecrets(AsyncPart):
    @property
    def _network(self) -> AsyncMachineNetwork:
        return AsyncMachineNetwork(self._api, *self._about)

    async def grant(self, name: str, *, variable: str | None = None) -> NetworkPolicy:
        """Also allows its hosts. Later commands find its placeholder in `variable`, by default its name."""
        return await self._network.update(secrets=[name if variable is None else f"{variable}={name}"])

    async def revoke(self, name: str) -> NetworkPolicy:
        """From the next request on, its placeholder is worth nothing."""
        return await self._network.update(revoke=[name])

    @streaming
    async def list(self) -> AsyncGenerator[Grant, None]:
        for grant in (await self._network.show()).secrets:
            yield grant


class AsyncSecrets(AsyncPart):
    """Credentials that machines may use and can never read. No call returns a value."""

    async def set(self, name: str, value: str, *, hosts: str | Sequence[str] | None = None) -> Secret:
        """Stores a secret, or rotates it. When this returns, every machine uses the new value."""
        body = {"value": value, "hosts": None if hosts is None else several(hosts)}
        return Secret(await self._call(routes.setSecret, name, body=body))

    def list(self) -> AsyncStream[Secret]:
        return self._pages(Secret, routes.listSecrets)

    async def delete(self, name: str) -> None:
        """Deletes it, and takes it from every machine."""
        await self._call(routes.deleteSecret, name)
