"""Each test in this folder runs twice against a real server: as written, and as its blocking twin."""

import os
import socket
import threading
from contextlib import suppress

import httpx
import pytest

from berth import AsyncBerth


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
async def berth():
    async with AsyncBerth() as client:
        yield client


@pytest.fixture(scope="session")
async def machine(berth):
    """Shared, so each test keeps to paths and keys of its own."""
    async with berth.machines.temporary() as shared:
        yield shared


@pytest.fixture
def crash():
    """Kills the server with -9, and returns once it is back."""
    return lambda: httpx.post(os.environ["TEST_CRASH_URL"], timeout=120, trust_env=False).raise_for_status()


class Cutter:
    """A proxy to the server. Each of `cuts` ends one connection, after that many bytes of answers."""

    def __init__(self):
        self.cuts = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self.carry, args=[self.listener.accept()[0]], daemon=True).start()

    def carry(self, client):
        with client, socket.create_connection(("127.0.0.1", httpx.URL(os.environ["BERTH_URL"]).port)) as server:
            up = threading.Thread(target=self.pump, args=[client, server, []], daemon=True)
            up.start()
            self.pump(server, client, self.cuts)
            up.join()

    def pump(self, source, sink, cuts):
        with suppress(OSError):
            while data := source.recv(65536):
                if cuts and len(data) > cuts[0]:
                    sink.sendall(data[: cuts.pop(0)])
                    break
                if cuts:
                    cuts[0] -= len(data)
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture
async def flaky():
    """A client whose connections break, and the list that says where. A test must use up every cut."""
    cutter = Cutter()
    with cutter.listener:
        async with AsyncBerth(cutter.url) as client:
            yield client, cutter.cuts
        cutter.listener.shutdown(socket.SHUT_RDWR)
    assert cutter.cuts == []
