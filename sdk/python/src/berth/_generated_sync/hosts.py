# Generated from _async/hosts.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._generated_api import routes
from berth._generated_api.models import FleetHost, MachineInfo


class Hosts(Part):
    """The hosts that machines run on. For the operator."""

    def list(self) -> Stream[FleetHost]:
        return self._pages(FleetHost, routes.listHosts)

    def get(self, host: str) -> FleetHost:
        return FleetHost(self._call(routes.getHost, host))

    def drain(self, host: str) -> FleetHost:
        """Returns at once. The host is empty when its `machines`, `sole_snapshots` and `sole_images` are 0."""
        return FleetHost(self._call(routes.drainHost, host))

    def undrain(self, host: str) -> FleetHost:
        return FleetHost(self._call(routes.undrainHost, host))

    def forget(self, host: str) -> None:
        """For one that is empty, or lost and without machines."""
        self._call(routes.forgetHost, host)

    def move(self, machine: str, *, to: str | None = None) -> MachineInfo:
        """Moves a machine to another host. Its processes go along if its tier can save memory."""
        return MachineInfo(self._call(routes.moveMachine, machine, body={"to": to}))
