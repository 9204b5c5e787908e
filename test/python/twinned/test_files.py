import io
import os
import random
from pathlib import PurePosixPath

import pytest

from berth import ConnectionFailedError, LocalFileError, NoSuchFileError

LONG = "é" * 90


def describe(root):
    def entry(path):
        if path.is_symlink():
            return os.readlink(path)
        found = path.stat()
        return found.st_mode, int(found.st_mtime), path.is_file() and (found.st_nlink, path.read_bytes())

    return {str(path.relative_to(root)): entry(path) for path in root.rglob("*")}


async def test_a_tree_comes_back_as_it_went_though_the_download_breaks(machine, flaky, tmp_path):
    client, cuts = flaky
    tree = tmp_path / "tree"
    (tree / LONG / "empty").mkdir(parents=True)
    (tree / LONG / LONG).write_bytes(random.Random(2).randbytes(700_001))
    (tree / "run me").write_text("#!/bin/sh")
    (tree / "run me").chmod(0o750)
    (tree / "absolute").symlink_to(f"/nowhere/{LONG}")
    os.link(tree / "run me", tree / "same")
    for path in tree.rglob("*"):
        os.utime(path, (0, 1_000_000_000), follow_symlinks=False)

    await machine.files.upload(tree, PurePosixPath("/root/tree"))
    await machine.exec(f"chmod u+s tree/same && mkfifo tree/pipe && touch -d @1000000000 tree/{LONG}")
    cuts += [300_000]
    copied = await client.machines.ref(machine.id).files.download("tree", tmp_path / "back")
    assert describe(tmp_path / "back") == describe(tree)
    assert [os.path.basename(name) for name in copied.skipped] == ["pipe"]


async def test_a_download_that_keeps_breaking_leaves_the_old_file(machine, flaky, tmp_path):
    client, cuts = flaky
    await machine.files.write("big", bytes(200_000), mode=0o640)
    local = tmp_path / "big"
    local.write_text("old")
    cuts += [50_000] * 5
    files = client.machines.ref(machine.id).files
    with pytest.raises(ConnectionFailedError):
        await files.download("big", local)
    assert (os.listdir(tmp_path), local.read_text()) == (["big"], "old")
    await files.download("big", local)
    assert (local.read_bytes(), local.stat().st_mode & 0o777) == (bytes(200_000), 0o640)


async def test_an_upload_is_sent_again_only_if_it_can_be_read_again(machine, flaky):
    client, cuts = flaky
    files = client.machines.ref(machine.id).files
    opened = io.BytesIO(b"skip,rest")
    opened.seek(5)
    for content in (opened, lambda: [b"re", b"", b"st"], "rest"):
        cuts.append(0)
        await files.write("again", content)
        assert await files.read("again") == b"rest"
    cuts.append(0)
    with pytest.raises(ConnectionFailedError):
        await files.write("again", iter([b"once"]))
    assert await files.read_text("again") == "once"


async def test_a_write_whose_source_fails_changes_nothing(machine, tmp_path):
    def broken():
        yield b"half"
        raise KeyError("mine")

    await machine.files.write("kept", "old")
    with pytest.raises(KeyError):
        await machine.files.write("kept", broken())
    with pytest.raises(LocalFileError, match="No such file"):
        await machine.files.upload(tmp_path / "missing", "kept")
    assert await machine.files.read("kept") == b"old"


async def test_files_are_made_listed_watched_and_removed(machine, flaky):
    client, cuts = flaky
    files, name = machine.files, "dir/a b&c=%41+#?"
    await files.mkdir("dir", mode=0o700)
    async with client.machines.ref(machine.id).files.watch("dir") as events:
        assert (await anext(events)).type == "ready"
        cuts.append(0)
        await files.write(name, "0123456789")
        assert (await anext(events)).type == "overflow"
    await files.symlink(name, "link")
    assert (await files.stat("link")).target == name
    assert await files.read("link", offset=2, length=3) == b"234"
    await files.move(name, "dir/b")
    assert [(each.name, each.size) async for each in files.list("dir")] == [("b", 10)]
    await files.remove("dir", recursive=True)
    with pytest.raises(NoSuchFileError):
        await files.stream("dir/b").to_list()
