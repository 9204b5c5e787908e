"""Uses E2B's sync client as a program would. The argument says whether it is the current or the older release."""

import io
import os
import sys
import time
import urllib.request
from unittest import TestCase

import e2b
from e2b import PtySize, Sandbox, SandboxQuery, SandboxState

CURRENT = sys.argv[1] == "current"
raises = TestCase().assertRaises
same = TestCase().assertEqual


def eventually(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.1)


with raises(e2b.AuthenticationException):
    Sandbox.create(api_key="e2b_" + "0" * 40)
metadata = {"a key/&": "a välue+%41"}
made = Sandbox.create(metadata=metadata, envs={"A": "1"})
same(made.get_info().metadata, metadata)
query = SandboxQuery(metadata=metadata, state=[SandboxState.RUNNING, SandboxState.PAUSED])
same([each.sandbox_id for each in Sandbox.list(query).next_items()], [made.sandbox_id])
made.set_timeout(600)
assert made.get_metrics()[-1].mem_used > 0

cat = made.commands.run("cat", background=True, stdin=True, timeout=0)
cat.disconnect()
made.beta_pause()
assert not made.is_running()
sandbox = Sandbox.connect(made.sandbox_id)
commands, files = sandbox.commands, sandbox.files
same([each.pid for each in commands.list()], [cat.pid])
again = commands.connect(cat.pid)
commands.send_stdin(cat.pid, "kept")
same(next(iter(again))[0], "kept")
same([commands.kill(cat.pid), commands.kill(cat.pid)], [True, False])

same(commands.run("echo $A $(whoami)").stdout, "1 user\n")
with raises(e2b.CommandExitException) as failure:
    commands.run("echo no >&2; exit 7")
same((failure.exception.exit_code, failure.exception.stderr), (7, "no\n"))
with raises(e2b.TimeoutException):
    commands.run("sleep 600", timeout=1)

terminal = sandbox.pty.create(PtySize(rows=17, cols=91))
sandbox.pty.send_stdin(terminal.pid, b"stty size; exit 0\n")
screen = []
terminal.wait(on_pty=screen.append)
assert b"17 91" in b"".join(screen)

same([files.make_dir("d"), files.make_dir("d")], [True, False])
watch = files.watch_dir("d")
same(files.write("d/a", "héllo").path, "/home/user/d/a")
seen = []
eventually(lambda: seen.extend((each.type.value, each.name) for each in watch.get_new_events()) or len(seen) > 1)
same(seen, [("create", "a"), ("write", "a")])
watch.stop()
odd = 'd/"ö" \\ b'
files.write_files([{"path": odd, "data": io.BytesIO(b"\0\xff")}, {"path": "d/c", "data": ""}])
files.write_files([{"path": odd + "2", "data": b"\r\n"}, {"path": "d/c", "data": ""}])
same((files.read("d/a"), files.read(odd, format="bytes"), files.read(odd + "2")), ("héllo", b"\0\xff", "\r\n"))
same(b"".join(files.read("d/a", format="stream")), "héllo".encode())
same(files.rename("d/a", "d/z").name, "z")
same([(each.name, each.size, each.owner) for each in files.list("d")][-2:], [("c", 0, "user"), ("z", 6, "user")])
with urllib.request.urlopen(sandbox.download_url("d/z", use_signature_expiration=60)) as download:
    same(download.read(), "héllo".encode())
# A refusal arrives also while a large upload is still being sent.
for how in [{}, {"gzip": True}, {"use_octet_stream": True}] if CURRENT else [{}]:
    with raises(e2b.InvalidArgumentException):
        files.write("d", os.urandom(12_000_000), **how)
files.remove("d")
assert not files.exists("d")
with raises(e2b.NotFoundException):
    files.read("d/z")

if CURRENT:
    sandbox.git.init("/home/user/repo")
    assert sandbox.git.status("/home/user/repo").is_clean
    sandbox.update_network({"allow_out": ["a.example.test"]})
    same(sandbox.get_info().network["allow_out"], ["a.example.test"])
    snapshot = sandbox.create_snapshot(name="team/ready")
    same([each.snapshot_id for each in sandbox.list_snapshots().next_items()], [snapshot.snapshot_id])
    same([e2b.Template.exists("team/ready"), Sandbox.delete_snapshot("team/ready")], [True, True])
    with TestCase().assertRaisesRegex(Exception, "Berth does not support"):
        e2b.Volume.create("data")

    (fork,) = sandbox.fork()
    assert fork.files.exists("repo")
    fork.set_paused_retention(1)
    fork.pause()
    eventually(lambda: len(Sandbox.list().next_items()) == 1)

same([sandbox.kill(), sandbox.kill(), sandbox.is_running()], [True, False, False])
with raises(e2b.NotFoundException):
    sandbox.get_info()
with raises(e2b.TimeoutException):
    commands.run("true")
with raises(e2b.TimeoutException):
    files.exists("d")
print("done")
