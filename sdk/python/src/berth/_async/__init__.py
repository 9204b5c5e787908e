"""The client. Only the asyncio one is written by hand: the blocking one is generated from it."""

from berth._async.browser import AsyncBrowser
from berth._async.client import AsyncBerth
from berth._async.command import AsyncAgentRun, AsyncCommand, AsyncStartedCommand
from berth._async.connection import AsyncConnection
from berth._async.desktop import AsyncDesktop
from berth._async.files import AsyncFiles
from berth._async.forward import AsyncForward
from berth._async.machine import AsyncMachine, AsyncMachineRef
from berth._async.stream import AsyncStream
from berth._async.tasks import AsyncMachineTask, AsyncTask, AsyncTaskRef
from berth._async.upload import AsyncContent

__all__ = [
    "AsyncAgentRun",
    "AsyncBerth",
    "AsyncBrowser",
    "AsyncCommand",
    "AsyncConnection",
    "AsyncContent",
    "AsyncDesktop",
    "AsyncFiles",
    "AsyncForward",
    "AsyncMachine",
    "AsyncMachineRef",
    "AsyncMachineTask",
    "AsyncStartedCommand",
    "AsyncStream",
    "AsyncTask",
    "AsyncTaskRef",
]
