# Generated from _async/access.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from typing_extensions import Unpack

from berth._generated_sync.connection import Connection, upgrade
from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._generated_api import routes
from berth._generated_api.keywords import KeySettings
from berth._generated_api.models import ApiKey, CreatedKey, Project, SshGateway, SshKey


class Keys(Part):
    def create(self, **settings: Unpack[KeySettings]) -> CreatedKey:
        """The answer's `key` is shown this once."""
        return CreatedKey(self._call(routes.createKey, body=settings))

    def list(self) -> Stream[ApiKey]:
        return self._pages(ApiKey, routes.listKeys)

    def delete(self, key: str) -> None:
        """Revokes a key by its id or name."""
        self._call(routes.deleteKey, key)


class Projects(Part):
    def create(self, name: str) -> Project:
        """For the operator."""
        return Project(self._call(routes.createProject, body={"name": name}))

    def list(self) -> Stream[Project]:
        """Those that this key can see."""
        return self._pages(Project, routes.listProjects)

    def delete(self, project: str) -> None:
        """Deletes a project that has no machines or snapshots, with its keys. For the operator."""
        self._call(routes.deleteProject, project)


class SshKeys(Part):
    def add(self, public_key: str, *, name: str | None = None) -> SshKey:
        """Lets a public key log in to the project's machines. One that the project has already is returned as it is."""
        return SshKey(self._call(routes.addSshKey, body={"public_key": public_key, "name": name}))

    def list(self) -> Stream[SshKey]:
        return self._pages(SshKey, routes.listSshKeys)

    def delete(self, key: str) -> None:
        """Revokes a key by its id, name or fingerprint, and ends its connections."""
        self._call(routes.deleteSshKey, key)

    def gateway(self) -> SshGateway:
        """The port that these keys log in to, and the host key to expect there."""
        return SshGateway(self._call(routes.getSshGateway))

    def connect(self, machine: str) -> Connection:
        """A byte stream to the gateway for one machine, by way of the API. The SSH user name is the user's alone."""
        return upgrade(self._request(routes.connectSsh, machine), "ssh")
