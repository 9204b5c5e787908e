"""ssh://: one connection of the user's own `ssh` for each server, which forwards a Unix socket to the API.

It outlives this process. Its files have the names that the TypeScript SDK gives them, so the command line shares it.
"""

import os
import re
import socket
import stat
import subprocess
import tempfile
import threading
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import httpx

from berth._errors import ConnectionFailedError, LocalFileError
from berth._generated_api.errors import InvalidArgumentError, UnavailableError, UnsupportedError
from berth._local.disk import locally

_HOST = r"\w[\w.-]*|\[[\da-f:.]+\]"
# No part can begin with a dash, or hold what a ProxyCommand's shell would expand.
_FORM = re.compile(
    rf"ssh://(?:(\w[\w.@-]*)@)?({_HOST})(?::(\d{{1,5}}))?/?(?:\?api=(?:({_HOST}):)?(\d{{1,5}}))?", re.I | re.A
)
_SSH_FAILED = 255
# Trying again would only ask the same question, or lock the account.
_PERMANENT = re.compile("Permission denied|Host key verification|Too many authentication|Bad configuration|cannot run")
_OPTIONS = [
    # What the user's configuration may set for logins, and a shared connection must not have.
    *("ClearAllForwardings=yes", "RemoteCommand=none", "RequestTTY=no", "ForwardAgent=no", "ForwardX11=no"),
    *("ControlMaster=auto", "ControlPersist=12h", "StreamLocalBindUnlink=yes", "StreamLocalBindMask=0177"),
    *("GatewayPorts=no", "ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=3"),
]


class SshAddress(NamedTuple):
    url: str
    """One spelling for each address."""
    destination: list[str]
    """The arguments that end an `ssh` command line's options, and name the host."""
    api: str
    """Where the API listens, as the server's host sees it."""


def is_ssh_url(text: str) -> bool:
    return text.lower().startswith("ssh:")


def parse_ssh_url(text: str) -> SshAddress:
    match = _FORM.fullmatch(text)
    if not match or not all(0 < int(port or 22) < 65536 for port in match.group(3, 5)):
        raise InvalidArgumentError(
            "an SSH address must be ssh://[USER@]HOST[:PORT][?api=PORT]",
            hint="give one such as ssh://me@server; HOST can be a name from your ~/.ssh/config",
            field="url",
        )
    user, host, port, api_host, api_port = match.groups()
    api = f"{api_host or '127.0.0.1'}:{int(api_port or 7420)}"
    query = "" if api == "127.0.0.1:7420" else f"?api={api.removeprefix('127.0.0.1:')}"
    return SshAddress(
        f"ssh://{f'{user}@' if user else ''}{host}{f':{int(port)}' if port else ''}{query}",
        [*(["-l", user] if user else []), *(["-p", port] if port else []), "--", host.strip("[]")],
        api,
    )


def disconnect_ssh(url: str) -> None:
    """Ends the SSH connection to a server, for every process that shares it. The next call makes another."""
    Tunnel(url).control("exit")


class Tunnel:
    def __init__(self, url: str) -> None:
        self.address = parse_ssh_url(url)
        self._stem = os.path.join(_private_directory(), _digest(" ".join(self.address.destination))[:12])
        self.socket_path = f"{self._stem}-{_digest(self.address.api)[:6]}.api"
        self._forwards_file = Path(f"{self.socket_path}.forwards")
        self._opening = threading.Lock()

    def open(self) -> None:
        """Makes `socket_path` lead to the API."""
        with self._opening:
            if _accepts(self.socket_path):
                return
            if not _accepts(self._stem):
                code, said = self._ssh([f"-o{option}" for option in _OPTIONS], "true")
                if code == _SSH_FAILED or code < 0:
                    raise self._failure(said)
            code, said = self.control("forward", "-L", f"{self.socket_path}:{self.address.api}")
            if code != 0:
                raise self._failure(said)
            # A port that has been taken meanwhile is replaced when the next link is asked for.
            for forward in self._forwards():
                self.control("forward", "-L", forward)

    def local_link(self, link: str) -> str:
        """A link under `.localhost`, and the console's, mean the server's own host. This one leads there from here."""
        url = httpx.URL(link)
        is_console = url.path.startswith("/console/")
        if url.scheme != "http" or not (is_console or url.host.endswith(".localhost")):
            return link
        port = url.port or 80
        target = f"{self.address.api.rpartition(':')[0]}:{port}"
        # The same port each time, so that links and cookies last.
        first = 20_000 + int(_digest(f"{self.address.url} {port}")[:4], 16) % 10_000
        known = self._forwards()
        earlier = [line for line in known if line.endswith(f":{target}")]
        for forward in [*earlier, *(f"127.0.0.1:{first + step}:{target}" for step in range(10))]:
            if self.control("forward", "-L", forward)[0] == 0:
                self._forwards_file.write_text("\n".join([forward, *(line for line in known if line not in earlier)]))
                return str(url.copy_with(host="127.0.0.1" if is_console else url.host, port=int(forward.split(":")[1])))
        message = f"no port from {first} to {first + 9} is free on this computer"
        raise UnavailableError(message, hint="free one, or use machine.forward()")

    def control(self, *arguments: str) -> tuple[int, str]:
        return self._ssh(["-F", "none", "-O", *arguments])

    def _forwards(self) -> list[str]:
        return self._forwards_file.read_text().split() if self._forwards_file.exists() else []

    def _ssh(self, options: list[str], *command: str) -> tuple[int, str]:
        argv = ["ssh", *options, "-S", self._stem, *self.address.destination, *command]
        # Not a pipe: a jump host's process inherits it, and keeps it open for as long as the connection lasts.
        with tempfile.TemporaryFile("w+", errors="replace") as said:
            try:
                code = subprocess.call(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=said)
            except OSError as error:
                return _SSH_FAILED, f"cannot run ssh: {error.strerror}"
            said.seek(0)
            return code, " ".join(said.read().strip().splitlines()[-3:])

    def _failure(self, said: str) -> ConnectionFailedError:
        words = " ".join(word for word in self.address.destination if word != "--")
        return ConnectionFailedError(
            f"cannot reach {self.address.url}: {''.join(each if each.isprintable() else ' ' for each in said)}",
            hint=f"check that `ssh {words}` works",
            connected=False,
            permanent=bool(_PERMANENT.search(said)),
        )


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def _accepts(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


def _private_directory() -> str:
    """Short, as a socket's path must be. Whoever could write there would be sent the API key."""
    if not hasattr(os, "getuid"):
        raise UnsupportedError(
            "ssh:// needs connection sharing, which Windows' ssh lacks",
            hint="use WSL, or run `ssh -L 7420:127.0.0.1:7420 SERVER` and log in to http://127.0.0.1:7420",
        )
    uid, runtime = os.getuid(), os.environ.get("XDG_RUNTIME_DIR", "")
    usable = re.fullmatch(r"/[\w./-]{1,40}", runtime, re.A) and os.path.exists(runtime)
    directory = os.path.join(runtime if usable and os.lstat(runtime).st_uid == uid else "/tmp", f"berth-ssh-{uid}")
    with locally(f"make {directory}"):
        os.makedirs(directory, mode=0o700, exist_ok=True)
        found = os.lstat(directory)
    if stat.S_ISDIR(found.st_mode) and found.st_uid == uid and found.st_mode & 0o077 == 0:
        return directory
    hint = "remove it, or set XDG_RUNTIME_DIR to a private directory"
    raise LocalFileError(f"{directory} is not yours alone", hint=hint)
