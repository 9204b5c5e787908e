from typing import Literal

from berth._async.api import POLL_SECONDS, AsyncApi
from berth._async.part import AsyncPart
from berth._async.sockets import socket_url
from berth._generated_api import routes
from berth._generated_api.models import DesktopInfo
from berth._values import Button, Direction


class _Input(AsyncPart):
    async def _send(self, action: str, **fields: object) -> None:
        await self._call(routes.sendDesktopInput, body={"action": action, **fields})


class AsyncMouse(_Input):
    async def move(self, x: int, y: int) -> None:
        await self._send("move", x=x, y=y)

    async def click(self, x: int, y: int, *, button: Button = "left", count: int = 1) -> None:
        await self._send("click", x=x, y=y, button=button, count=count)

    async def drag(self, x: int, y: int, to_x: int, to_y: int) -> None:
        await self._send("drag", x=x, y=y, to_x=to_x, to_y=to_y)

    async def scroll(self, x: int, y: int, direction: Direction, *, steps: int | None = None) -> None:
        await self._send("scroll", x=x, y=y, direction=direction, steps=steps)


class AsyncKeyboard(_Input):
    async def type(self, text: str) -> None:
        await self._send("type", text=text)

    async def press(self, keys: str) -> None:
        """Such as "Enter" or "Control+l"."""
        await self._send("press", keys=keys)


class AsyncClipboard(AsyncPart):
    async def read(self, *, viewer: str | None = None) -> str:
        return str((await self._call(routes.readClipboard, query={"viewer": viewer}))["text"])

    async def write(self, text: str, *, viewer: str | None = None) -> None:
        await self._call(routes.writeClipboard, body={"text": text, "viewer": viewer})


class AsyncDesktop(AsyncPart):
    """The machine's screen. While a person has control, using or seeing it raises PersonHasControlError.

    A `viewer` is a random id of 16 to 64 characters, which ties a person's control to their VNC connection.
    """

    def __init__(self, api: AsyncApi, machine: str) -> None:
        super().__init__(api, machine)
        self.mouse = AsyncMouse(api, machine)
        self.keyboard = AsyncKeyboard(api, machine)
        self.clipboard = AsyncClipboard(api, machine)

    async def start(
        self, *, mode: Literal["full", "browser"] | None = None, width: int | None = None, height: int | None = None
    ) -> DesktopInfo:
        """Starts it, in this boot and every later one. Other settings than the present ones start it afresh."""
        return DesktopInfo(await self._call(routes.startDesktop, body={"mode": mode, "width": width, "height": height}))

    async def get(self, *, viewer: str | None = None) -> DesktopInfo:
        """This does not wake the machine."""
        return DesktopInfo(await self._call(routes.getDesktop, query={"viewer": viewer}))

    async def stop(self) -> None:
        await self._call(routes.stopDesktop)

    async def screenshot(self) -> bytes:
        """A PNG."""
        return await self._request(routes.takeScreenshot).download_bytes()

    async def ask_for_person(self, reason: str) -> DesktopInfo:
        """Shows the request in the console, and returns at once."""
        return DesktopInfo(await self._call(routes.askForPerson, body={"reason": reason}))

    async def withdraw_request(self) -> None:
        await self._call(routes.withdrawDesktopRequest)

    async def wait_for_hand_back(self) -> DesktopInfo:
        """Waits until no person has control or is asked for, however long that takes."""
        while True:
            info = DesktopInfo(await self._call(routes.getDesktop, query={"wait": POLL_SECONDS}))
            if not info.control and not info.request:
                return info

    async def vnc_url(self, *, viewer: str | None = None) -> str:
        """An address for one VNC connection over a WebSocket, made within a minute."""
        return await socket_url(self._api, routes.watchDesktop, *self._about, viewer=viewer)

    async def take_over(self, viewer: str, *, force: bool | None = None) -> DesktopInfo:
        """For a viewer of your own. Control lasts while that viewer's connection does."""
        return DesktopInfo(await self._call(routes.takeControl, body={"viewer": viewer, "force": force}))

    async def hand_back(
        self, *, viewer: str | None = None, note: str | None = None, force: bool | None = None
    ) -> DesktopInfo:
        """`force` ends anybody's control."""
        body = {"viewer": viewer, "note": note, "force": force}
        return DesktopInfo(await self._call(routes.handBackControl, body=body))
