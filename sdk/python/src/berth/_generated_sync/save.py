# Generated from _async/save.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
"""Downloads to this computer's disk."""

import os

from berth._generated_sync.api import Request
from berth._generated_sync.stream import Stream
from berth._local.disk import Draft, is_device, locally
from berth._local.unpack import Unpacker
from berth._runtime.on_threads import blocking
from berth._values import StrPath


def save_file(request: Request, local: StrPath, mode: int = 0o600, modified_at: float | None = None) -> None:
    """The file appears only once it is whole."""

    def replace(body: Stream[bytes]) -> None:
        with Draft(local) as draft:
            for chunk in body:
                blocking(draft.write, chunk)
            blocking(draft.keep, mode, modified_at)

    with locally(f"write {os.fspath(local)}"):
        if not is_device(local):
            return request.download(replace)
        # What a pipe has taken cannot be taken back, so this is not tried again.
        with blocking(lambda: open(local, "wb")) as device:
            with request.chunks() as body:
                for chunk in body:
                    blocking(device.write, chunk)


def save_tree(request: Request, local: StrPath) -> list[str]:
    def unpack(tar: Stream[bytes]) -> list[str]:
        unpacker = Unpacker(local)
        try:
            for chunk in tar:
                blocking(unpacker.write, chunk)
            return blocking(unpacker.finish)
        finally:
            unpacker.close()

    with locally(f"write in {os.fspath(local)}"):
        return request.download(unpack)
