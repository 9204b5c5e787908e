# Generated from _async/forward.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
import errno
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from typing_extensions import Self

from berth._generated_sync.connection import READ_BYTES, Connection
from berth._errors import BerthError
from berth._generated_api.errors import InUseError, InvalidArgumentError
from berth._runtime.on_threads import Eventually, Job, accept, receive, send, sleep


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        is_used = getattr(error, "errno", None) == errno.EADDRINUSE
        raise (InUseError if is_used else InvalidArgumentError)(
            f"cannot listen on local port {port}: {'another program is using it' if is_used else error}",
            hint="choose another local port, or 0 for any that is free",
            field="local_port",
        ) from error


def _shut(local: socket.socket, how: int) -> None:
    with suppress(OSError):
        local.shutdown(how)


class Forward:
    """Listens on this computer's loopback, and carries each connection to a machine's port, until it is closed."""

    def __init__(
        self,
        connect: Callable[[], Eventually[Connection]],
        local_port: int,
        on_error: Callable[[BerthError], object] | None,
    ) -> None:
        self._connect, self._on_error = connect, on_error
        self._listener = _listen(local_port)
        self.local_port: int = self._listener.getsockname()[1]
        self._closed = False
        self._jobs: dict[socket.socket, Job] = {}
        self._remotes: set[Connection] = set()
        self._accepting = Job(self._accept)

    def _accept(self) -> None:
        while not self._closed:
            try:
                local = accept(self._listener)
            except OSError:
                # It was closed, or there are no descriptors for now.
                sleep(0.1)
                continue
            self._jobs = {each: job for each, job in self._jobs.items() if each.fileno() >= 0}
            self._jobs[local] = Job(partial(self._carry, local))

    def _carry(self, local: socket.socket) -> None:
        with local:
            try:
                remote = self._connect()
            except BerthError as error:
                if self._on_error and not self._closed:
                    self._on_error(error)
                return
            with remote:
                self._remotes.add(remote)
                try:
                    if not self._closed:
                        _join(local, remote)
                finally:
                    self._remotes.discard(remote)

    def close(self) -> None:
        """Stops listening, and cuts the open connections."""
        self._closed = True
        self._accepting.stop()
        _shut(self._listener, socket.SHUT_RDWR)
        self._listener.close()
        for remote in list(self._remotes):
            remote.abort()
        for local, job in list(self._jobs.items()):
            _shut(local, socket.SHUT_RDWR)
            job.stop()
            local.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _join(local: socket.socket, remote: Connection) -> None:
    """A clean end leaves the other side to send what it still holds. Any other is passed on as a reset."""

    def send_up() -> None:
        try:
            local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := receive(local, READ_BYTES):
                remote.write(data)
            remote.write_eof()
        except (OSError, BerthError):
            remote.abort()

    sending = Job(send_up)
    try:
        for data in remote:
            send(local, data)
        local.shutdown(socket.SHUT_WR)
        sending.wait()
    except (OSError, BerthError):
        remote.abort()
        with suppress(OSError):
            local.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        _shut(local, socket.SHUT_RD)
        sending.wait()
    finally:
        sending.stop()
