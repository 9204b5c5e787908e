"""Uses E2B's async client as a program would."""

import asyncio
from unittest import TestCase

import e2b
from e2b import AsyncSandbox, PtySize

raises = TestCase().assertRaises
same = TestCase().assertEqual


async def main():
    made = await AsyncSandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    sandbox = await AsyncSandbox.connect(made.sandbox_id)
    commands, files = sandbox.commands, sandbox.files
    same([each.sandbox_id for each in await AsyncSandbox.list().next_items()], [made.sandbox_id])
    results = await asyncio.gather(*(commands.run(f"echo {n}") for n in range(10)))
    same([each.stdout for each in results], [f"{n}\n" for n in range(10)])
    with raises(e2b.TimeoutException):
        await commands.run("sleep 600", timeout=1)

    cat = await commands.run("cat", background=True, stdin=True, timeout=0)
    await commands.send_stdin(cat.pid, "before ")
    await sandbox.pause()
    stream = commands.stream_input(cat.pid)
    await stream.send("after")
    await stream.close()
    await commands.close_stdin(cat.pid)
    same((await cat.wait()).stdout, "before after")

    screen = []
    terminal = await sandbox.pty.create(PtySize(rows=17, cols=91), on_data=screen.append)
    await sandbox.pty.resize(terminal.pid, PtySize(rows=40, cols=120))
    await sandbox.pty.send_stdin(terminal.pid, b"stty size; exit 0\n")
    await terminal.wait()
    assert b"40 120" in b"".join(screen)

    await files.make_dir("d/e")
    events = asyncio.Queue()
    watch = await files.watch_dir("d", events.put_nowait, recursive=True, include_entry=True)
    same((await files.write("d/e/a", b"x" * 100_000, gzip=True, metadata={"k": "v"})).metadata, {"k": "v"})
    event = await events.get()
    same((event.name, event.entry.size, event.entry.metadata), ("e/a", 100_000, {"k": "v"}))
    await watch.stop()
    same(await files.read("d/e/a"), "x" * 100_000)
    with raises(e2b.FileNotFoundException):
        await files.get_info("d/none")

    doomed = await commands.run("sleep 600", background=True)
    assert await sandbox.kill()
    with raises(e2b.SandboxNotRunningException):
        await doomed.wait()
    with raises(e2b.SandboxNotFoundException):
        await AsyncSandbox.connect(made.sandbox_id)
    print("done")


asyncio.run(main())
