# Generated from _async/desktop.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from typing import Literal

from berth._generated_sync.api import POLL_SECONDS, Api
from berth._generated_sync.part import Part
from berth._generated_sync.sockets import socket_url
from berth._generated_api import routes
from berth._generated_api.models import DesktopInfo
from berth._values import Button, Direction


class _Input(Part):
    def _send(self, action: str, **fields: object) -> None:
        self._call(routes.sendDesktopInput, body={"action": action, **fields})


class Mouse(_Input):
    def move(self, x: int, y: int) -> None:
        self._send("move", x=x, y=y)

    def click(self, x: int, y: int, *, button: Button = "left", count: int = 1) -> None:
        self._send("click", x=x, y=y, button=button, count=count)

    def drag(self, x: int, y: int, to_x: int, to_y: int) -> None:
        self._send("drag", x=x, y=y, to_x=to_x, to_y=to_y)

    def scroll(self, x: int, y: int, direction: Direction, *, steps: int | None = None) -> None:
        self._send("scroll", x=x, y=y, direction=direction, steps=steps)


class Keyboard(_Input):
    def type(self, text: str) -> None:
        self._send("type", text=text)

    def press(self, keys: str) -> None:
        """Such as "Enter" or "Control+l"."""
        self._send("press", keys=keys)


class Clipboard(Part):
    def read(self, *, viewer: str | None = None) -> str:
        return str((self._call(routes.readClipboard, query={"viewer": viewer}))["text"])

    def write(self, text: str, *, viewer: str | None = None) -> None:
        self._call(routes.writeClipboard, body={"text": text, "viewer": viewer})


class Desktop(Part):
    """The machine's screen. While a person has control, using or seeing it raises PersonHasControlError.

    A `viewer` is a random id of 16 to 64 characters, which ties a person's control to their VNC connection.
    """

    def __init__(self, api: Api, machine: str) -> None:
        super().__init__(api, machine)
        self.mouse = Mouse(api, machine)
        self.keyboard = Keyboard(api, machine)
        self.clipboard = Clipboard(api, machine)

    def start(
        self, *, mode: Literal["full", "browser"] | None = None, width: int | None = None, height: int | None = None
    ) -> DesktopInfo:
        """Starts it, in this boot and every later one. Other settings than the present ones start it afresh."""
        return DesktopInfo(self._call(routes.startDesktop, body={"mode": mode, "width": width, "height": height}))

    def get(self, *, viewer: str | None = None) -> DesktopInfo:
        """This does not wake the machine."""
        return DesktopInfo(self._call(routes.getDesktop, query={"viewer": viewer}))

    def stop(self) -> None:
        self._call(routes.stopDesktop)

    def screenshot(self) -> bytes:
        """A PNG."""
        return self._request(routes.takeScreenshot).download_bytes()

    def ask_for_person(self, reason: str) -> DesktopInfo:
        """Shows the request in the console, and returns at once."""
        return DesktopInfo(self._call(routes.askForPerson, body={"reason": reason}))

    def withdraw_request(self) -> None:
        self._call(routes.withdrawDesktopRequest)

    def wait_for_hand_back(self) -> DesktopInfo:
        """Waits until no person has control or is asked for, however long that takes."""
        while True:
            info = DesktopInfo(self._call(routes.getDesktop, query={"wait": POLL_SECONDS}))
            if not info.control and not info.request:
                return info

    def vnc_url(self, *, viewer: str | None = None) -> str:
        """An address for one VNC connection over a WebSocket, made within a minute."""
        return socket_url(self._api, routes.watchDesktop, *self._about, viewer=viewer)

    def take_over(self, viewer: str, *, force: bool | None = None) -> DesktopInfo:
        """For a viewer of your own. Control lasts while that viewer's connection does."""
        return DesktopInfo(self._call(routes.takeControl, body={"viewer": viewer, "force": force}))

    def hand_back(
        self, *, viewer: str | None = None, note: str | None = None, force: bool | None = None
    ) -> DesktopInfo:
        """`force` ends anybody's control."""
        body = {"viewer": viewer, "note": note, "force": force}
        return DesktopInfo(self._call(routes.handBackControl, body=body))
