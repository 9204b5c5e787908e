# Generated from _async/client.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
import os
from base64 import b64encode
from collections.abc import Mapping

import httpx
from typing_extensions import Self, Unpack

from berth._generated_sync.access import Keys, Projects, SshKeys
from berth._generated_sync.api import Api
from berth._generated_sync.carrier import Carrier
from berth._generated_sync.commands import Commands
from berth._generated_sync.effects import Effects, Webhooks
from berth._generated_sync.environments import Environments
from berth._generated_sync.hosts import Hosts
from berth._generated_sync.images import Images
from berth._generated_sync.machines import Machines
from berth._generated_sync.network import Secrets
from berth._generated_sync.snapshots import Snapshots
from berth._generated_sync.storage import Storage
from berth._generated_sync.tasks import Tasks
from berth._generated_sync.timeline import Timeline
from berth._generated_sync.usage import Usage
from berth._generated_sync.volumes import Volumes
from berth._credentials import Credentials, find_credentials, headers_for, is_root
from berth._generated_api import routes
from berth._generated_api.errors import InvalidArgumentError
from berth._generated_api.keywords import EvalSettings
from berth._generated_api.models import ConsoleLink, DesktopRequest, EvalResult, Identity
from berth._values import StrPath
from berth._wire.backoff import Retry


class Berth:
    """A client of one Berth server. It connects when first used.

    `url` is by default BERTH_URL, then the last `berth login`, then http://127.0.0.1:7420. `api_key` is by default
    BERTH_API_KEY, then the key that `berth login` saved for that URL. Root on the server's host needs neither, and nor
    does a program inside a machine. `project` is for the operator. `transport` carries requests, as through a proxy.

        with Berth() as berth:
            machine, created = berth.machines.get_or_create("dev")
            print((machine.exec("uname -a")).stdout)
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        socket_path: StrPath | None = None,
        project: str | None = None,
        retry: Retry | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        if socket_path:
            found = Credentials(os.path.abspath(socket_path), api_key)
        else:
            found = find_credentials(url, api_key, root=is_root())
        headers = headers_for(found.api_key, project or os.environ.get("BERTH_PROJECT"))
        api = self._api = Api(Carrier(found.address, transport), headers, retry or Retry())
        self.address = found.address
        """The server's URL, or the path of its socket."""
        self.machines = Machines(api)
        self.tasks = Tasks(api)
        self.commands = Commands(api)
        self.timeline = Timeline(api)
        self.snapshots = Snapshots(api)
        self.environments = Environments(api)
        self.secrets = Secrets(api)
        self.effects = Effects(api)
        self.webhook = Webhooks(api)
        self.hosts = Hosts(api)
        self.images = Images(api)
        self.volumes = Volumes(api)
        self.storage = Storage(api)
        self.usage = Usage(api)
        self.keys = Keys(api)
        self.projects = Projects(api)
        self.ssh_keys = SshKeys(api)

    def eval(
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
            self._api.call(routes.evaluate, body={"bash": bash, "ts": ts, "files": sent, **settings})
        )

    def who_am_i(self) -> Identity:
        """This key's project and scope, and the server's version."""
        return Identity(self._api.call(routes.whoAmI))

    def desktop_requests(self) -> list[DesktopRequest]:
        """The machines that ask for a person, oldest first."""
        return self._api.pages(DesktopRequest, routes.listDesktopRequests).to_list()

    def console_link(self, *, page: str | None = None) -> ConsoleLink:
        """A link that signs one browser in to the web console, with this key's rights. It opens at `page`."""
        link = self._api.call(routes.createConsoleLink, body={"page": page})
        # The server knows only its own listener, and not the proxy or the name by which this client reached it.
        url = str(httpx.URL(self.address).join(link["path"])) if self._api.carrier.is_url else link["url"]
        return ConsoleLink({**link, "url": self._api.carrier.from_here(url)})

    def request(
        self, method: str, path: str, *, headers: Mapping[str, str] | None = None, content: bytes | None = None
    ) -> httpx.Response:
        """One request with this client's credentials, for a path that has no method here.

        It is not retried, and no status raises. Read the answer, or close it.
        """
        if not path.startswith("/"):
            raise InvalidArgumentError("path must start with /", hint="give one such as /v1/me", field="path")
        return self._api.carrier.send(method, path, {**self._api.headers, **(headers or {})}, content)

    def close(self) -> None:
        """Closes its connections. A later call opens a new one."""
        self._api.carrier.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
