# Generated from _async/browser.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Sequence

from typing_extensions import Unpack

from berth._generated_sync.part import Part
from berth._generated_sync.sockets import socket_url
from berth._generated_api import routes
from berth._generated_api.keywords import PageSettings
from berth._generated_api.models import BrowserPage
from berth._values import Button, Direction, StrPath, several


class Browser(Part):
    """The machine's browser, as text. Each call returns the page as it then is, and starts the desktop if need be.

    page = machine.browser.open("https://example.test")  # page.tree has: link "Sign in" [e4]
    machine.browser.click("e4")
    """

    def _act(self, action: str, page: PageSettings, **fields: object) -> BrowserPage:
        return BrowserPage(self._call(routes.useBrowser, body={"action": action, **fields, **page}))

    def open(self, url: str, *, new_tab: bool | None = None, **page: Unpack[PageSettings]) -> BrowserPage:
        return self._act("open", page, url=url, new_tab=new_tab)

    def read(self, *, offset: int | None = None, **page: Unpack[PageSettings]) -> BrowserPage:
        return self._act("read", page, offset=offset)

    def click(
        self, ref: str, *, button: Button = "left", count: int = 1, **page: Unpack[PageSettings]
    ) -> BrowserPage:
        return self._act("click", page, ref=ref, button=button, count=count)

    def hover(self, ref: str, **page: Unpack[PageSettings]) -> BrowserPage:
        return self._act("hover", page, ref=ref)

    def type(
        self, ref: str, text: str, *, submit: bool | None = None, **page: Unpack[PageSettings]
    ) -> BrowserPage:
        """Replaces what the field holds. `submit` presses Enter afterwards."""
        return self._act("type", page, ref=ref, text=text, submit=submit)

    def select(self, ref: str, choice: str | Sequence[str], **page: Unpack[PageSettings]) -> BrowserPage:
        """By label or by value."""
        return self._act("select", page, ref=ref, options=several(choice))

    def upload(self, ref: str, paths: StrPath | Sequence[StrPath], **page: Unpack[PageSettings]) -> BrowserPage:
        """Gives files of the machine to a file field."""
        return self._act("upload", page, ref=ref, paths=several(paths))

    def press(self, keys: str, **page: Unpack[PageSettings]) -> BrowserPage:
        """Such as "Enter" or "Control+a"."""
        return self._act("press", page, keys=keys)

    def scroll(
        self, direction: Direction, *, ref: str | None = None, pixels: int | None = None, **page: Unpack[PageSettings]
    ) -> BrowserPage:
        return self._act("scroll", page, direction=direction, ref=ref, pixels=pixels)

    def wait_for(self, text: str, *, gone: bool | None = None, **page: Unpack[PageSettings]) -> BrowserPage:
        """Waits until the page has this text, or with `gone` until it has not."""
        return self._act("wait", page, text=text, gone=gone)

    def back(self, **page: Unpack[PageSettings]) -> BrowserPage:
        return self._act("back", page)

    def forward(self, **page: Unpack[PageSettings]) -> BrowserPage:
        return self._act("forward", page)

    def reload(self, **page: Unpack[PageSettings]) -> BrowserPage:
        return self._act("reload", page)

    def switch_tab(self, tab: str, **page: Unpack[PageSettings]) -> BrowserPage:
        return self._act("switchTab", page, tab=tab)

    def close_tab(self, tab: str | None = None, **page: Unpack[PageSettings]) -> BrowserPage:
        return self._act("closeTab", page, tab=tab)

    def answer_dialog(
        self, accept: bool, *, text: str | None = None, **page: Unpack[PageSettings]
    ) -> BrowserPage:
        return self._act("answerDialog", page, accept=accept, text=text)

    def cdp_url(self) -> str:
        """An address for one DevTools connection, made within a minute, as Playwright's `connect_over_cdp` takes."""
        return socket_url(self._api, routes.connectToBrowser, *self._about)
