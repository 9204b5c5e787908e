"""Calls each method of the SDK against the stand-in of routes.test.ts, which answers anything with a sample."""

import asyncio
import signal
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from berth import AsyncBerth, BadResponseError, BuildFailedError

HOUR = timedelta(hours=1)


async def the_project(berth):
    await berth.who_am_i()
    await berth.console_link(page="machines/dev")
    await berth.desktop_requests()
    await berth.eval(bash="cat a b", files={"a": "text", "b": b"\xff"}, memory="64M", allow=["a.test"])
    await berth.machines.get_or_create("dev", write_rules=[{"rule": "a.test", "treat_as": "read", "window": HOUR}])
    await berth.machines.get("dev")
    await berth.machines.list(labels=["a=b", "c"], state="running").to_list()
    await berth.machines.import_(b"1", name="copy")
    await berth.commands.get("c-1")
    await berth.snapshots.delete(await berth.snapshots.get("dev@ready"))
    await berth.snapshots.read("s-1", Path("/etc/hosts"))
    await berth.snapshots.lineage(machine="dev")
    with suppress(BuildFailedError):
        services = {"web": {"run": "serve", "port": 80, "ready_path": "/"}}
        await berth.environments.build(
            {"name": "shop", "files": [__file__], "step_timeout": HOUR, "services": services}
        )
    await berth.environments.list().to_list()
    await berth.environments.get("shop")
    await berth.environments.delete("shop")
    await berth.images.list().to_list()
    await berth.images.build("agents")
    await berth.images.pull("registry.example.test/a:1", login={"username": "a", "password": "b"}, insecure=True)
    await berth.images.import_(__file__, name="a", max_size="1G")
    await berth.images.delete("a/b:1")
    await berth.storage.report()
    await berth.storage.prune(dry_run=True)
    await berth.storage.offload(machine="dev")
    await berth.storage.offload(snapshot="dev@a")
    await berth.usage.report(by="label:team", since=date(2026, 1, 1), until=datetime.now(), labels={"a": "b"})
    await berth.usage.series(step=HOUR, all_projects=True)
    await berth.usage.live(labels=["a"])
    await berth.usage.prices()
    await berth.usage.set_prices(cpu_hour=1)
    await berth.usage.quota()
    await berth.usage.set_quota(memory="8G", budget=None)
    await berth.keys.create(scope="read")
    await berth.keys.list().to_list()
    await berth.keys.delete("ci")
    await berth.projects.create("web")
    await berth.projects.list().to_list()
    await berth.projects.delete("web")
    await berth.ssh_keys.gateway()
    await berth.ssh_keys.add("ssh-ed25519 AAAA", name="laptop")
    await berth.ssh_keys.list().to_list()
    await berth.ssh_keys.delete("laptop")
    with suppress(BadResponseError):
        await berth.ssh_keys.connect("dev")
    await berth.effects.approve(await berth.effects.get("e-1"), always=True)
    await berth.effects.reject("e-1", reason="no")
    await berth.effects.status()
    await berth.effects.acknowledge_restore()
    await berth.webhook.set("https://hooks.example.test/berth")
    await berth.webhook.get()
    await berth.webhook.delete()
    await berth.secrets.set("token", "value", hosts="api.example.test")
    await berth.secrets.list().to_list()
    await berth.secrets.delete("token")
    await berth.tasks.get("t-1")
    await berth.tasks.list(state="open").to_list()
    await berth.timeline.verify(task="t-1")


async def a_machine(machine):
    await machine.update(env={"GONE": None}, ttl=None, cpus=None)
    await machine.stats()
    await machine.sleep()
    await machine.archive(live=True)
    await machine.resume()
    await machine.restart()
    await machine.rebuild(image="new", keep=[Path("/srv")], dry_run=True)
    await machine.last_rebuild()
    await machine.apply_packages()
    snapshot = await machine.snapshot("ready")
    await machine.snapshots(labels={"a": "b"}).to_list()
    await machine.fork(count=2, new_task=True)
    await machine.rollback(snapshot, snapshot_first=False)
    await machine.diff("a", snapshot, path="/etc", patch=True).to_list()
    await machine.export_stream().to_list()
    await machine.keep(rm_siblings=True)
    await machine.effects(pending=True, own=True, newest_first=False).to_list()
    await machine.network.allow("POST api.example.test/send", writes="once", identity=["to"], window=HOUR)
    await machine.network.deny("a.test")
    await machine.network.remove(["a.test"])
    await machine.network.set_mode("closed")
    await machine.secrets.grant("token", variable="TOKEN")
    await machine.secrets.revoke("token")
    await machine.secrets.list().to_list()
    await machine.services.add("web", ["serve"], port=80, wait="1m")
    await machine.services.list().to_list()
    await machine.services.restart("web")
    await machine.services.logs("web", follow=True).to_list()
    await machine.services.remove("web")
    await machine.url(80, expires=HOUR)
    await machine.previews.list()
    await machine.previews.revoke(80)
    await machine.ports()
    with suppress(BadResponseError):
        await machine.connect(80)
    await machine.timeline.list(kind=["command", "file"], since=datetime.now(), order="newest").to_list()
    await machine.timeline.page(limit=1, since=HOUR)
    await machine.timeline.follow(since=60, failed=True).to_list()
    await machine.delete()


async def its_commands(machine):
    await machine.exec("cat", stdin="text", max_output="1M", timeout=HOUR, cwd=Path("/"))
    await machine.agents.start("claude", "fix it", unattended=True, args=["--verbose"])
    await machine.commands.list(state="running").to_list()
    command = await machine.commands.start(["cat", Path("a")], interactive=True, tty={"cols": 80, "rows": 24})
    await command.result(encoding="bytes", max_output=10)
    await command.output(cursor=4).to_list()
    await command.screen()
    await command.write("text")
    await command.close_stdin()
    await command.resize(1, 1)
    await command.signal(signal.SIGTERM)
    await command.kill()


async def its_files(files):
    await files.read("a", offset=1, length=2, user="user")
    await files.write("a", "text", mode=0o7)
    await files.remove("a", recursive=True)
    await files.stat("a", follow=True)
    await files.list("a").to_list()
    await files.mkdir("a", mode=0o1777)
    await files.move("a", "b")
    await files.read_tree("a").to_list()
    await files.symlink("target", "a/link")
    async with files.watch("a", recursive=True) as events:
        await anext(events)


async def its_task(task):
    await task.start(prompt="do it")
    await task.report("make", exit_code=2, cwd="/root", output="no rule")
    await task.update(prompt="do it")
    await task.checkpoints.save(None, if_version=0, snapshot=True)
    await task.checkpoints.get(version=1)
    await task.checkpoints.list().to_list()
    await task.decide("this", why="because", rejected=["that"])
    await task.decisions().to_list()
    await task.tried("npm", failed=True, limit=3)
    await task.brief(budget=100)
    await task.once("key", lambda: None, lease=timedelta(minutes=1))
    await task.keys().to_list()
    await task.settle("key", "done", result=1)
    await task.settle("key", "retry")
    await task.end(outcome="done")
    await task.delete()


async def its_desktop(desktop, browser):
    viewer = "v" * 16
    await desktop.start(mode="browser", width=800)
    await desktop.get(viewer=viewer)
    await desktop.screenshot()
    await desktop.mouse.move(1, 2)
    await desktop.mouse.click(1, 2, button="right", count=2)
    await desktop.mouse.drag(1, 2, 3, 4)
    await desktop.mouse.scroll(1, 2, "down", steps=1)
    await desktop.keyboard.type("text")
    await desktop.keyboard.press("Control+l")
    await desktop.clipboard.read(viewer=viewer)
    await desktop.clipboard.write("text")
    await desktop.ask_for_person("log in")
    await desktop.wait_for_hand_back()
    await desktop.withdraw_request()
    await desktop.take_over(viewer, force=True)
    await desktop.hand_back(viewer=viewer, note="done")
    assert (await desktop.vnc_url(viewer=viewer)).startswith("ws://127.0.0.1:")
    await desktop.stop()
    await browser.open("about:blank", new_tab=True, timeout=timedelta(seconds=5))
    await browser.read(offset=1, limit=0)
    await browser.click("e1")
    await browser.hover("e1")
    await browser.type("e1", "text", submit=True)
    await browser.select("e1", "One")
    await browser.upload("e1", Path("/a"))
    await browser.press("Enter")
    await browser.scroll("up", ref="e1", pixels=1)
    await browser.wait_for("text", gone=True)
    await browser.back()
    await browser.forward()
    await browser.reload()
    await browser.switch_tab("t1")
    await browser.close_tab()
    await browser.answer_dialog(True, text="text")
    assert (await browser.cdp_url()).endswith("/desktop/cdp?ticket=text")


async def main():
    async with AsyncBerth() as berth:
        await the_project(berth)
        machine = await berth.machines.create("dev", memory="2G", ttl=None, sleep_after=HOUR, from_="a@b")
        await a_machine(machine)
        await its_commands(machine)
        await its_files(machine.files)
        await its_task(machine.task)
        await its_desktop(machine.desktop, machine.browser)


# The blocking twin of this file has run by the time that main() returns.
if coroutine := main():
    asyncio.run(coroutine)
