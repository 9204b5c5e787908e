import hashlib
import io
import random
import signal
import threading
from datetime import timedelta
from pathlib import PurePosixPath

import pytest

from berth import DeadlineExceededError


async def test_exec_returns_what_happened_and_does_not_raise(machine):
    result = await machine.exec('echo "$myVar $PWD"; echo é >&2; exit 3', env={"myVar": "a"}, cwd=PurePosixPath("/tmp"))
    assert (result.exit_code, result.stdout, result.stderr) == (3, "a /tmp\n", "é\n")
    assert result.ended_at >= result.started_at
    assert (await machine.exec(["printf", "%s", "$HOME; a"])).stdout == "$HOME; a"
    assert (await machine.exec("cat", stdin=b"\xff\0", encoding="bytes")).stdout == b"\xff\0"
    assert (await machine.exec("cat", stdin="")).stdout == ""
    assert (await machine.exec("sleep 60", timeout=timedelta(milliseconds=100))).timed_out


async def test_input_of_any_size_arrives_once_though_answers_are_lost(machine, flaky):
    client, cuts = flaky
    data = random.Random(1).randbytes(3_000_000)
    cuts += [0, 900, 0]
    result = await client.machines.ref(machine.id).exec("sha256sum", stdin=io.BytesIO(data))
    assert result.stdout.split()[0] == hashlib.sha256(data).hexdigest()


async def test_input_that_fails_kills_its_command_and_input_that_stalls_does_not_hold_it(machine):
    def broken():
        yield b"half"
        raise KeyError("mine")

    with pytest.raises(KeyError):
        await machine.exec("cat >/dev/null && touch /root/taken-for-whole", stdin=broken())
    assert (await machine.exec("test -e /root/taken-for-whole")).exit_code == 1
    assert await machine.commands.list(state="running").to_list() == []

    released = threading.Event()

    def stalling():
        yield b"one\n"
        released.wait()

    try:
        assert (await machine.exec("head -1", stdin=stalling())).stdout == "one\n"
    finally:
        released.set()


async def test_a_command_whose_answer_was_lost_runs_once(machine, flaky):
    client, cuts = flaky
    cuts += [0, 200]
    assert (await client.machines.ref(machine.id).exec("echo ran >> runs; cat runs")).stdout == "ran\n"


async def test_output_has_each_byte_once_across_cuts_and_a_crash(machine, flaky, crash):
    client, cuts = flaky
    started = await machine.commands.start("seq 50000; read _; seq 50001 99999; exit 7", interactive=True, attach=True)
    command = await client.commands.get(started.id)
    cuts += [1000, 100_000, 100_001]
    received = b""
    async for chunk in command.output():
        received += chunk.data
        if received.endswith(b"\n50000\n"):
            crash()
            await started.write("\n")
    assert received.split() == [b"%d" % number for number in range(1, 100_000)]
    assert (command.state, command.exit_code) == ("exited", 7)


async def test_a_command_is_waited_for_and_signalled_through_its_handle(machine):
    command = await machine.commands.start("echo up; exec sleep 600", key="sleeper")
    assert command.created
    assert not (await machine.commands.start("echo up; exec sleep 600", key="sleeper")).created
    async with command.output() as chunks:
        assert (await anext(chunks)).data == b"up\n"
    with pytest.raises(DeadlineExceededError):
        await command.wait(timeout=0)
    await command.signal(signal.SIGTERM)
    assert (await command.wait()).signal == command.info.signal == "SIGTERM"
    assert command.exit_code == 143
