"""Which server to talk to, and with which key."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import httpx

from berth._generated_api.errors import InvalidArgumentError
from berth._login import login_file, read_logins, server_url
from berth._ssh import is_ssh_url

DEFAULT_URL = "http://127.0.0.1:7420"
_DEFAULT_HOME = "/var/lib/berth"
_INSIDE_URL = "http://berth.internal"
_ONLY_IN_A_MACHINE = "/.berth"


@dataclass(frozen=True)
class Credentials:
    address: str
    """A URL, or the absolute path of a socket."""
    api_key: str | None = field(default=None, repr=False)


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def find_credentials(
    url: str | None = None,
    api_key: str | None = None,
    *,
    env: Mapping[str, str] = os.environ,
    root: bool,
    exists: Callable[[str], bool] = os.path.exists,
) -> Credentials:
    """Arguments come first, then the environment, root's socket, the saved login, and the machine that this is in."""
    named = url or env.get("BERTH_URL")
    server = server_url(named) if named else None
    key = (api_key or env.get("BERTH_API_KEY") or "").strip()
    if key:
        return Credentials(server or read_logins(login_file(env)).url or DEFAULT_URL, key)

    socket_path = os.path.abspath(os.path.join(env.get("BERTH_HOME") or _DEFAULT_HOME, "berth.sock"))
    may_use_socket = root and not url and (server is None or _is_loopback(server))
    if may_use_socket and (env.get("BERTH_HOME") or exists(socket_path)):
        return Credentials(socket_path)

    saved = read_logins(login_file(env))
    server = server or saved.url
    if server is None and exists(_ONLY_IN_A_MACHINE):
        return Credentials(_INSIDE_URL)
    if server is None and may_use_socket:
        return Credentials(socket_path)
    return Credentials(server or DEFAULT_URL, saved.keys.get(server or DEFAULT_URL))


def headers_for(api_key: str | None, project: str | None) -> dict[str, str]:
    headers = {}
    if api_key:
        headers["authorization"] = f"Bearer {_one_word('api_key', api_key)}"
    if project:
        headers["berth-project"] = _one_word("project", project)
    return headers


def _one_word(name: str, value: str) -> str:
    if re.fullmatch("[!-~]+", value):
        return value
    hint = "check it for spaces and line breaks"
    raise InvalidArgumentError(f"{name} must be one word of ASCII", hint=hint, field=name)


def _is_loopback(url: str) -> bool:
    return not is_ssh_url(url) and bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", httpx.URL(url).host))
