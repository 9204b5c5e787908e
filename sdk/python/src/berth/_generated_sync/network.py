# Generated from _async/network.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Generator, Sequence
from typing import Literal

from typing_extensions import Unpack

from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream, streaming
from berth._generated_api import routes
from berth._generated_api.keywords import NetworkChanges, WriteSettings
from berth._generated_api.models import Grant, NetworkPolicy, NetworkReport, Secret
from berth._values import several


class MachineNetwork(Part):
    """What a machine may reach. A change is in force when it returns, also for open connections, and wakes nothing."""

    def show(self) -> NetworkReport:
        """Its mode, rules, secrets and recent denials."""
        return NetworkReport(self._call(routes.getNetwork))

    def update(self, **changes: Unpack[NetworkChanges]) -> NetworkPolicy:
        """Several changes in one step: all are made, or none."""
        return NetworkPolicy(self._call(routes.changeNetwork, body=changes))

    def allow(self, rules: str | Sequence[str], **settings: Unpack[WriteSettings]) -> NetworkPolicy:
        """`settings` say what becomes of writes under these rules.

        machine.network.allow("POST mail.example.test/send", writes="once", identity=["to", "subject"])
        """
        allowed = several(rules)
        if all(value is None for value in settings.values()):
            return self.update(allow=allowed)
        return self.update(allow=allowed, write_rules=[{"rule": rule, **settings} for rule in allowed])

    def deny(self, rules: str | Sequence[str]) -> NetworkPolicy:
        """A deny rule wins over all else."""
        return self.update(deny=several(rules))

    def remove(self, rules: str | Sequence[str]) -> NetworkPolicy:
        """Takes rules out of every list."""
        return self.update(remove=several(rules))

    def set_mode(self, mode: Literal["closed", "allowlist", "open"]) -> NetworkPolicy:
        return self.update(net=mode)


class MachineSecrets(Part):
    @property
    def _network(self) -> MachineNetwork:
        return MachineNetwork(self._api, *self._about)

    def grant(self, name: str, *, variable: str | None = None) -> NetworkPolicy:
        """Also allows its hosts. Later commands find its placeholder in `variable`, by default its name."""
        return self._network.update(secrets=[name if variable is None else f"{variable}={name}"])

    def revoke(self, name: str) -> NetworkPolicy:
        """From the next request on, its placeholder is worth nothing."""
        return self._network.update(revoke=[name])

    @streaming
    def list(self) -> Generator[Grant, None, None]:
        for grant in (self._network.show()).secrets:
            yield grant


class Secrets(Part):
    """Credentials that machines may use and can never read. No call returns a value."""

    def set(self, name: str, value: str, *, hosts: str | Sequence[str] | None = None) -> Secret:
        """Stores a secret, or rotates it. When this returns, every machine uses the new value."""
        body = {"value": value, "hosts": None if hosts is None else several(hosts)}
        return Secret(self._call(routes.setSecret, name, body=body))

    def list(self) -> Stream[Secret]:
        return self._pages(Secret, routes.listSecrets)

    def delete(self, name: str) -> None:
        """Deletes it, and takes it from every machine."""
        self._call(routes.deleteSecret, name)
