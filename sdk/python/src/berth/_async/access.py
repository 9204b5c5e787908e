from typing_extensions import Unpack

from berth._async.connection import AsyncConnection, upgrade
from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream
from berth._generated_api import routes
from berth._generated_api.keywords import KeySettings
from berth._generated_api.models import ApiKey, CreatedKey, Project, SshGateway, SshKey


class AsyncKeys(AsyncPart):
    async def create(self, **settings: Unpack[KeySettings]) -> CreatedKey:
        """The answer's `key` is shown this once."""
        return CreatedKey(await self._call(routes.createKey, body=settings))

    def list(self) -> AsyncStream[ApiKey]:
        return self._pages(ApiKey, routes.listKeys)

    async def delete(self, key: str) -> None:
        """Revokes a key by its id or name."""
        await self._call(routes.deleteKey, key)


class AsyncProjects(AsyncPart):
    async def create(self, name: str) -> Project:
        """For the operator."""
        return Project(await self._call(routes.createProject, body={"name": name}))

    def list(self) -> AsyncStream[Project]:
        """Those that this key can see."""
        return self._pages(Project, routes.listProjects)

    async def delete(self, project: str) -> None:
        """Deletes a project that has no machines or snapshots, with its keys. For the operator."""
        await self._call(routes.deleteProject, project)


class AsyncSshKeys(AsyncPart):
    async def add(self, public_key: str, *, name: str | None = None) -> SshKey:
        """Lets a public key log in to the project's machines. One that the project has already is returned as it is."""
        return SshKey(await self._call(routes.addSshKey, body={"public_key": public_key, "name": name}))

    def list(self) -> AsyncStream[SshKey]:
        return self._pages(SshKey, routes.listSshKeys)

    async def delete(self, key: str) -> None:
        """Revokes a key by its id, name or fingerprint, and ends its connections."""
        await self._call(routes.deleteSshKey, key)

    async def gateway(self) -> SshGateway:
        """The port that these keys log in to, and the host key to expect there."""
        return SshGateway(await self._call(routes.getSshGateway))

    async def connect(self, machine: str) -> AsyncConnection:
        """A byte stream to the gateway for one machine, by way of the API. The SSH user name is the user's alone."""
        return await upgrade(self._request(routes.connectSsh, machine), "ssh")
