import os
from base64 import b64encode
from collections.abc import Mapping

import httpx
from typing_extensions import Self, Unpack

from berth._async.access import AsyncKeys, AsyncProjects, AsyncSshKeys
from berth._async.api import AsyncApi
from berth._async.carrier import AsyncCarrier
from berth._async.commands import AsyncCommands
from berth._async.effects import AsyncEffects, AsyncWebhooks
from berth._async.environments import AsyncEnvironments
from berth._async.hosts import AsyncHosts
from berth._async.images import AsyncImages
from berth._async.machines import AsyncMachines
from berth._async.network import AsyncSecrets
from berth._async.snapshots import AsyncSnapshots
from berth._async.storage import AsyncStorage
from berth._async.tasks import AsyncTasks
from berth._async.timeline import AsyncTimeline
from berth._async.usage import AsyncUsage
from berth._async.volumes import AsyncVolumes
from berth._credentials import Credentials, find_credentials, headers_for, is_root
from berth._generated_api import routes
from berth._generated_api.errors import InvalidArgumentError
from berth._generated_api.keywords import EvalSettings
from berth._generated_api.models import ConsoleLink, DesktopRequest, EvalResult, Identity
from berth._values import StrPath
from berth._wire.backoff import Retry


class AsyncBerth:
    """A client of one Berth server. It connects when first used.

    `url` is by default BERTH_URL, then the last `berth login`, then http://127.0.0.1:7420. `api_key` is by default
    BERTH_API_KEY, then the key that `berth login` saved for that URL. Root on the server's host needs neither, and nor
    does a program inside a machine. `project` is for the operator. `transport` carries requests, as through a proxy.

        async with AsyncBerth() as berth:
            machine, created = await berth.machines.get_or_create("dev")
            print((await machine.exec("uname -a")).stdout)
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        socket_path: StrPath | None = None,
        project: str | None = None,
        retry: Retry | None = None,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        if socket_path:
            found = Credentials(os.path.abspath(socket_path), api_key)
        else:
            found = find_credentials(url, api_key, root=is_root())
        headers = headers_for(found.api_key, project or os.environ.get("BERTH_PROJECT"))
        api = self._api = AsyncApi(AsyncCarrier(found.address, transport), headers, retry or Retry())
        self.address = found.address
        """The server's URL, or the path of its socket."""
        self.machines = AsyncMachines(api)
        self.tasks = AsyncTasks(api)
        self.commands = AsyncCommands(api)
        self.timeline = AsyncTimeline(api)
        self.snapshots = AsyncSnapshots(api)
        self.environments = AsyncEnvironments(api)
        self.secrets = AsyncSecrets(api)
        self.effects = AsyncEffects(api)
        self.webhook = AsyncWebhooks(api)
        self.hosts = AsyncHosts(api)
        self.images = AsyncImages(api)
        self.volumes = AsyncVolumes(api)
        self.storage = AsyncStorage(api)
        self.usage = AsyncUsage(api)
        self.keys = AsyncKeys(api)
        self.projects = AsyncProjects(api)
        self.ssh_keys = AsyncSshKeys(api)

    async def eval(
        self,
        *,
        bash: str | None = None,
        ts: str | None = None,
        files: Mapping[str, str | bytes] | None = None,
        **settings: Unpack[EvalSettings],
    ) -> EvalResult:
        """Runs Bash or TypeScript with no machine. As with `exec`, code that fails or meets a limit does not raise."""
        sent = {
            path: file if isinstance(file, str) else {"base64": b64encode(file).decode()}
            for path, file in (files or {}).items()
        }
        return EvalResult(
            await self._api.call(routes.evaluate, body={"bash": bash, "ts": ts, "files": sent, **settings})
        )

    async def who_am_i(self) -> Identity:
        """This key's project and scope, and the server's version."""
        return Identity(await self._api.call(routes.whoAmI))

    async def desktop_requests(self) -> list[DesktopRequest]:
        """The machines that ask for a person, oldest first."""
        return await self._api.pages(DesktopRequest, routes.listDesktopRequests).to_list()

    async def console_link(self, *, page: str | None = None) -> ConsoleLink:
        """A link that signs one browser in to the web console, with this key's rights. It opens at `page`."""
        link = await self._api.call(routes.createConsoleLink, body={"page": page})
        # The server knows only its own listener, and not the proxy or the name by which this client reached it.
        url = str(httpx.URL(self.address).join(link["path"])) if self._api.carrier.is_url else link["url"]
        return ConsoleLink({**link, "url": await self._api.carrier.from_here(url)})

    async def request(
        self, method: str, path: str, *, headers: Mapping[str, str] | None = None, content: bytes | None = None
    ) -> httpx.Response:
        """One request with this client's credentials, for a path that has no method here.

        It is not retried, and no status raises. Read the answer, or close it.
        """
        if not path.startswith("/"):
            raise InvalidArgumentError("path must start with /", hint="give one such as /v1/me", field="path")
        return await self._api.carrier.send(method, path, {**self._api.headers, **(headers or {})}, content)

    async def aclose(self) -> None:
        """Closes its connections. A later call opens a new one."""
        await self._api.carrier.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
