import hashlib
import random
import socket

import pytest

from berth import InUseError
from berth._runtime.on_asyncio import blocking

DIGESTS = """
import hashlib, socket
listener = socket.create_server(("127.0.0.1", 9000))
print("listening", flush=True)
while True:
    with listener.accept()[0] as peer:
        try:
            peer.sendall(b"hello,")
            peer.sendall(hashlib.sha256(peer.makefile("rb").read()).digest())
        except OSError:
            pass
"""


def ask(port, data):
    with socket.create_connection(("127.0.0.1", port)) as local, local.makefile("rb") as answer:
        if data:
            local.sendall(data)
            local.shutdown(socket.SHUT_WR)
        return answer.read()


async def test_a_port_is_reached_directly_and_through_a_forward_with_half_close(machine):
    await machine.services.add("digests", ["python3", "-c", DIGESTS], port=9000)
    assert b"".join([line.data async for line in machine.services.logs("digests")]).count(b"listening") == 1
    data = random.Random(3).randbytes(2_000_000)
    expected = b"hello," + hashlib.sha256(data).digest()
    async with await machine.connect(9000) as connection:
        await connection.write(data)
        connection.write_eof()
        assert b"".join([piece async for piece in connection]) == expected

    async with await machine.forward(9000) as forward:
        assert await blocking(ask, forward.local_port, data) == expected
        with pytest.raises(InUseError):
            await machine.forward(9000, local_port=forward.local_port)
        held = socket.create_connection(("127.0.0.1", forward.local_port))
        assert await blocking(held.recv, 6) == b"hello,"
    with held:
        assert await blocking(held.recv, 1) == b""
    with pytest.raises(ConnectionRefusedError):
        ask(forward.local_port, b"")
    await machine.services.remove("digests")


async def test_a_forward_tells_of_a_connection_that_cannot_be_made(berth):
    errors = []
    async with await berth.machines.ref("nobody").forward(9001, on_error=errors.append) as forward:
        assert await blocking(ask, forward.local_port, b"") == b""
    assert [error.code for error in errors] == ["not_found"]
