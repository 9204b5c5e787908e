"""The choice of a server is tested as a function. Nothing here connects."""

import pytest

from berth import InvalidArgumentError, LocalFileError, forget_login, login_file, save_login
from berth._credentials import DEFAULT_URL, find_credentials, headers_for
from berth._login import server_url

SOCKET, SAVED, OTHER = "/var/lib/berth/berth.sock", "https://saved.test", "https://other.test"


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def found(*arguments, root=False, there=(), **env):
        env["XDG_CONFIG_HOME"] = str(tmp_path)
        credentials = find_credentials(*arguments, env=env, root=root, exists=there.__contains__)
        return credentials.address, credentials.api_key

    return found


def test_arguments_come_before_the_environment_the_socket_and_the_login(find):
    assert find() == (DEFAULT_URL, None)
    assert find(root=True) == (SOCKET, None)
    assert find(root=True, there=["/.berth"]) == ("http://berth.internal", None)
    save_login(f"{SAVED}:443/", "saved")
    assert login_file().stat().st_mode & 0o777 == 0o600
    assert find() == find(root=True) == find(there=["/.berth"]) == (SAVED, "saved")
    assert find(root=True, there=[SOCKET]) == (SOCKET, None)
    assert find(root=True, BERTH_HOME="/srv/b", BERTH_URL=DEFAULT_URL) == ("/srv/b/berth.sock", None)
    assert find(DEFAULT_URL, root=True, there=[SOCKET]) == (DEFAULT_URL, None)
    assert find(root=True, there=[SOCKET], BERTH_API_KEY="env\n") == (SAVED, "env")
    assert find(OTHER, "given", BERTH_URL=SAVED, BERTH_API_KEY="env") == (OTHER, "given")
    assert forget_login() == SAVED
    assert find() == (DEFAULT_URL, None)


def test_a_saved_key_goes_only_to_its_own_server(find):
    save_login(SAVED, "saved")
    assert find(OTHER) == find(root=True, there=[SOCKET], BERTH_URL=OTHER) == (OTHER, None)
    assert find("HTTPS://Saved.test/") == (SAVED, "saved")


def test_a_damaged_login_is_named_and_not_quoted(find):
    save_login(SAVED, "saved")
    login_file().write_text('{"keys": "secret')
    with pytest.raises(LocalFileError, match="not JSON") as refused:
        find()
    assert "secret" not in str(refused.value)


def test_addresses_have_one_spelling_and_bad_ones_are_refused():
    assert server_url("ssh://me@box:022/?api=127.0.0.1:7420") == "ssh://me@box:22"
    assert server_url("ssh://[::1]?api=8000") == "ssh://[::1]?api=8000"
    assert server_url("http://[::1]:80/berth//") == "http://[::1]/berth"
    for bad in ["box:7420", "http://a:b@box", "http://box:x", "http://box?a", "ssh://-oX", "ssh://a b", "ssh://box:0"]:
        with pytest.raises(InvalidArgumentError):
            server_url(bad)
    with pytest.raises(InvalidArgumentError):
        headers_for("a\r\nb: c", None)
