import os
from datetime import datetime, timedelta, timezone

import pytest

from berth import (
    AsyncBerth,
    BuildFailedError,
    BuildOutput,
    BuildStep,
    InvalidArgumentError,
    LocalFileError,
    NotFoundError,
    UnauthenticatedError,
)


async def test_a_machine_is_changed_forked_and_rolled_back(berth, flaky, tmp_path):
    labels = {"teamName": "web", "snake_key": "é &"}
    dev, created = await berth.machines.get_or_create("dev", labels=labels, sleep_after=timedelta(minutes=10))
    assert (created, dev.labels, dev.sleep_after) == (True, labels, 600)
    assert dev.created_at <= datetime.now(timezone.utc)
    assert await berth.machines.get_or_create("dev") == (dev, False)
    assert await berth.machines.list(labels=labels).to_list() == [dev]
    assert await dev.update(sleep_after=None, memory=None, labels={"teamName": None}) is dev
    assert (dev.sleep_after, dev.labels) == (None, {"snake_key": "é &"})

    await dev.files.write("note", "first")
    snapshot = await dev.snapshot()
    await dev.files.write("note", "second")
    assert [(each.path, each.change) async for each in dev.diff(snapshot, path="/root/note")] == [
        ("/root/note", "changed")
    ]
    [fork] = await dev.fork(speculative=True)
    assert (await fork.keep()).machine is fork
    assert not fork.speculative
    rolled = await dev.rollback(snapshot)
    assert (await dev.files.read_text("note"), await fork.files.read_text("note")) == ("first", "second")
    await berth.snapshots.download(rolled.undo, "/root/note", tmp_path / "note")
    assert (tmp_path / "note").read_text() == "second"

    client, cuts = flaky
    cuts.append(0)
    await client.machines.ref(fork.id).delete()
    await dev.delete()
    with pytest.raises(NotFoundError):
        await dev.refresh()


async def test_errors_have_a_class_a_hint_and_the_argument_at_fault(berth):
    with pytest.raises(InvalidArgumentError) as refused:
        await berth.machines.create(sleep_after="soon")
    assert (refused.value.code, refused.value.status, refused.value.field) == ("invalid_argument", 400, "sleep_after")
    with pytest.raises(InvalidArgumentError, match="did you mean sleep_after"):
        await berth.machines.create(sleep_afterr=1)
    with pytest.raises(InvalidArgumentError, match="must be a name or an id"):
        await berth.machines.ref("..").delete()
    async with AsyncBerth(api_key="wrong") as stranger:
        with pytest.raises(UnauthenticatedError, match="hint: "):
            await stranger.who_am_i()


async def test_root_finds_the_socket_and_a_key_stays_out_of_repr(monkeypatch):
    monkeypatch.delenv("BERTH_API_KEY")
    monkeypatch.setenv("BERTH_HOME", os.environ["TEST_HOME"])
    async with AsyncBerth() as root:
        assert root.address.endswith("berth.sock")
        made = await root.keys.create(scope="read")
        assert made.key not in repr(made)
        await root.keys.delete(made.id)
        response = await root.request("GET", "/v1/me")
        assert b'"operator":true' in await response.aread()


async def test_an_environment_is_built_from_local_files_and_then_cached(berth, flaky, tmp_path):
    client, cuts = flaky
    (tmp_path / "app/cache").mkdir(parents=True)
    (tmp_path / "app/a").write_text(str(tmp_path))
    setup = [{"run": "ls app; echo $myVar", "env": {"myVar": "kept"}}]
    recipe = {"name": "shop", "files": [{"source": "app", "exclude": ["cache"]}], "setup": setup}
    events = []
    cuts.append(0)
    built = await client.environments.build(recipe, directory=tmp_path, on_event=events.append)
    assert "".join(each.text for each in events if isinstance(each, BuildOutput)) == "a\nkept\n"
    assert [each.title for each in events if isinstance(each, BuildStep)] == [step.title for step in built.steps]
    os.utime(tmp_path / "app/a", (0, 0))
    assert all(step.cached for step in (await berth.environments.build(recipe, directory=tmp_path)).steps)
    with pytest.raises(BuildFailedError):
        await berth.environments.build({**recipe, "setup": [*setup, "false"]}, directory=tmp_path)
    with pytest.raises(LocalFileError, match="is outside") as refused:
        await berth.environments.build(recipe, directory=tmp_path, within=tmp_path / "app/cache")
    assert refused.value.field == "files.0"
    await berth.environments.delete("shop")


async def test_the_timeline_is_followed_across_cuts_with_each_event_once(berth, machine, flaky):
    client, cuts = flaky
    for number in range(4):
        await machine.exec(f"echo {number}")
    listed = await machine.timeline.list(since=timedelta(hours=1)).to_list()
    cuts += [1500, 2000]
    async with client.timeline.follow(machine=machine.name) as events:
        assert [await anext(events) for _ in listed] == listed
    assert (await machine.timeline.verify(anchor=listed[-1].hash)).intact
    assert (await berth.usage.report(by="machine", since="1h")).currency


async def test_eval_takes_and_returns_text_and_bytes(berth):
    result = await berth.eval(bash="cp myFile myCopy; echo text > out", files={"myFile": b"\xff\xfe"})
    assert (result.exit_code, result.files) == (0, {"myCopy": b"\xff\xfe", "out": "text\n"})
