# Generated from _async/__init__.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
"""The client. Only the asyncio one is written by hand: the blocking one is generated from it."""

from berth._generated_sync.browser import Browser
from berth._generated_sync.client import Berth
from berth._generated_sync.command import AgentRun, Command, StartedCommand
from berth._generated_sync.connection import Connection
from berth._generated_sync.desktop import Desktop
from berth._generated_sync.files import Files
from berth._generated_sync.forward import Forward
from berth._generated_sync.machine import Machine, MachineRef
from berth._generated_sync.stream import Stream
from berth._generated_sync.tasks import MachineTask, Task, TaskRef
from berth._generated_sync.upload import Content

__all__ = [
    "AgentRun",
    "Berth",
    "Browser",
    "Command",
    "Connection",
    "Content",
    "Desktop",
    "Files",
    "Forward",
    "Machine",
    "MachineRef",
    "MachineTask",
    "StartedCommand",
    "Stream",
    "Task",
    "TaskRef",
]
