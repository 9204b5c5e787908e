"""The file in which `berth login` keeps keys."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import httpx

from berth._errors import LocalFileError
from berth._generated_api.errors import InvalidArgumentError
from berth._local.disk import Draft, locally
from berth._ssh import is_ssh_url, parse_ssh_url

_VERSION = 1


class SavedLogins(NamedTuple):
    url: str | None
    """The server that was logged in to last."""
    keys: dict[str, str]
    """By server. A key is only ever sent to the URL that it is filed under."""


def login_file(env: Mapping[str, str] = os.environ) -> Path:
    """Where `berth login` keeps keys."""
    config = env.get("XDG_CONFIG_HOME") or Path(env.get("HOME") or os.path.expanduser("~"), ".config")
    return Path(config, "berth", "credentials.json")


def server_url(text: str) -> str:
    """One spelling for each server, which is the command line's: no default port and no trailing slash."""
    if is_ssh_url(text):
        return parse_ssh_url(text).url
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or (url.port or 0) >> 16:
        raise InvalidArgumentError(
            "the server's URL must be http(s)://HOST[:PORT][/PATH]",
            hint="give one such as http://127.0.0.1:7420 or ssh://me@server, in BERTH_URL or to `berth login`",
            field="url",
        )
    return str(url.copy_with(query=None, fragment=None)).rstrip("/")


def read_logins(file: Path) -> SavedLogins:
    hint = "remove it, and run `berth login` again"
    try:
        saved = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return SavedLogins(None, {})
    except (OSError, ValueError) as error:
        # A parser's error holds the file, keys and all.
        why = getattr(error, "strerror", "it is not JSON")
        raise LocalFileError(f"cannot read the saved login {file}: {why}", hint=hint) from None
    if not isinstance(saved, dict) or saved.get("version") != _VERSION:
        hint = f"upgrade this client, or {hint}"
        raise LocalFileError(f"the saved login {file} is not in format {_VERSION}", hint=hint)
    return SavedLogins(saved.get("url"), saved.get("keys") or {})


def save_login(url: str, api_key: str) -> None:
    """Saves a key, readable by this user alone, and makes its server the default."""
    url = server_url(url)
    _write(SavedLogins(url, {**read_logins(login_file()).keys, url: api_key}))


def forget_login(url: str | None = None) -> str | None:
    """Forgets a server's key (by default, the last one's). Returns that server's URL, if a key was saved for it."""
    saved = read_logins(login_file())
    url = server_url(url) if url else saved.url
    if url is None or saved.keys.pop(url, None) is None:
        return None
    _write(SavedLogins(None if saved.url == url else saved.url, saved.keys))
    return url


def _write(logins: SavedLogins) -> None:
    file = login_file()
    with locally(f"write {file}"):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with Draft(file) as draft:
            draft.write(json.dumps({"version": _VERSION, **logins._asdict()}, indent=2).encode() + b"\n")
            draft.keep(0o600)
