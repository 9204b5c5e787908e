"""Downloads to this computer's disk."""

import os

from berth._async.api import AsyncRequest
from berth._async.stream import AsyncStream
from berth._local.disk import Draft, is_device, locally
from berth._local.unpack import Unpacker
from berth._runtime.on_asyncio import blocking
from berth._values import StrPath


async def save_file(request: AsyncRequest, local: StrPath, mode: int = 0o600, modified_at: float | None = None) -> None:
    """The file appears only once it is whole."""

    async def replace(body: AsyncStream[bytes]) -> None:
        with Draft(local) as draft:
            async for chunk in body:
                await blocking(draft.write, chunk)
            await blocking(draft.keep, mode, modified_at)

    with locally(f"write {os.fspath(local)}"):
        if not is_device(local):
            return await request.download(replace)
        # What a pipe has taken cannot be taken back, so this is not tried again.
        with await blocking(lambda: open(local, "wb")) as device:
            async with request.chunks() as body:
                async for chunk in body:
                    await blocking(device.write, chunk)


async def save_tree(request: AsyncRequest, local: StrPath) -> list[str]:
    async def unpack(tar: AsyncStream[bytes]) -> list[str]:
        unpacker = Unpacker(local)
        try:
            async for chunk in tar:
                await blocking(unpacker.write, chunk)
            return await blocking(unpacker.finish)
        finally:
            unpacker.close()

    with locally(f"write in {os.fspath(local)}"):
        return await request.download(unpack)
