import io
import os
import random
import tarfile
from contextlib import closing, suppress

import pytest

from berth import BerthError, InvalidArchiveError
from berth._local.sources import excluder
from berth._local.unpack import Unpacker

KINDS = [tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE]


def archive(entries, form=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as tar:
        for name, kind, link in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode, entry.size = kind, link, 0o6777, 4 * (kind == tarfile.REGTYPE)
            tar.addfile(entry, io.BytesIO(b"evil"))
    return out.getvalue()


def unpack(data, target, step=4096):
    with closing(Unpacker(target)) as unpacker:
        for start in range(0, len(data), step):
            unpacker.write(data[start : start + step])
        return unpacker.finish()


def test_no_archive_writes_outside_its_target(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    names = [
        "a",
        "b",
        "a/file",
        "a/b",
        "./b/file",
        ".",
        "..",
        "../outside",
        "../outside/file",
        f"{outside}/file",
        str(outside),
    ]

    def state():
        return [(each.st_mode, each.st_nlink, each.st_ctime_ns) for each in (outside.stat(), (outside / "file").stat())]

    before, chance, whole = state(), random.Random(4), 0
    for turn in range(400):
        own = names if turn % 4 == 0 else names[:6]
        entries = [
            (chance.choice(own), chance.choice(KINDS), chance.choice(names)) for _ in range(chance.randint(1, 5))
        ]
        with suppress(BerthError):
            unpack(archive(entries), tmp_path / str(turn))
            whole += 1
        assert state() == before, entries
        left = [path for path in (tmp_path / str(turn)).rglob("*") if not path.is_symlink()]
        assert not any(path.stat().st_mode & 0o6000 or path.suffix == ".part" for path in left), entries
    assert whole > 40
    assert len(os.listdir(tmp_path)) == 401


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_long_names_are_read_however_the_stream_is_split(tmp_path, form):
    name = "é" * 80 + "/" + "x" * 200
    data = archive([(name, tarfile.REGTYPE, ""), ("link", tarfile.SYMTYPE, name)], form)
    for step in (1, 511, 100_000):
        unpack(data, tmp_path / str(step), step)
        assert (tmp_path / str(step) / "link").read_text() == "evil"


def test_an_archive_that_is_short_or_damaged_is_refused(tmp_path):
    data = archive([("a", tarfile.REGTYPE, "")])
    huge = tarfile.TarInfo("x")
    huge.type, huge.size = tarfile.XHDTYPE, 2**32
    for bad in (b"", data[:514], b"x" * 2048, huge.tobuf()):
        with pytest.raises(InvalidArchiveError):
            unpack(bad, tmp_path)
        assert os.listdir(tmp_path) == []


def test_exclude_matches_names_anywhere_and_paths_from_the_top():
    skips = excluder(["*.log", "build/", "docs/*.md", "a/**/z", "[x]"])
    assert all(map(skips, ["deep/a.log", "x/build", "docs/a.md", "a/z", "a/b/c/z", "[x]"]))
    assert not any(map(skips, ["a.logs", "rebuild", "x/docs/a.md", "docs/b/a.md", "x"]))
