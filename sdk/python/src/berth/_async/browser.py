from collections.abc import Sequence

from typing_extensions import Unpack

from berth._async.part import AsyncPart
from berth._async.sockets import socket_url
from berth._generated_api import routes
from berth._generated_api.keywords import PageSettings
from berth._generated_api.models import BrowserPage
from berth._values import Button, Direction, StrPath, several


class AsyncBrowser(AsyncPart):
    """The machine's browser, as text. Each call returns the page as it then is, and starts the desktop if need be.

    page = await machine.browser.open("https://example.test")  # page.tree has: link "Sign in" [e4]
    await machine.browser.click("e4")
    """

    async def _act(self, action: str, page: PageSettings, **fields: object) -> BrowserPage:
        return BrowserPage(await self._call(routes.useBrowser, body={"action": action, **fields, **page}))

    async def open(self, url: str, *, new_tab: bool | None = None, **page: Unpack[PageSettings]) -> BrowserPage:
        return await self._act("open", page, url=url, new_tab=new_tab)

    async def read(self, *, offset: int | None = None, **page: Unpack[PageSettings]) -> BrowserPage:
        return await self._act("read", page, offset=offset)

    async def click(
        self, ref: str, *, button: Button = "left", count: int = 1, **page: Unpack[PageSettings]
    ) -> BrowserPage:
        return await self._act("click", page, ref=ref, button=button, count=count)

    async def hover(self, ref: str, **page: Unpack[PageSettings]) -> BrowserPage:
        return await self._act("hover", page, ref=ref)

    async def type(
        self, ref: str, text: str, *, submit: bool | None = None, **page: Unpack[PageSettings]
    ) -> BrowserPage:
        """Replaces what the field holds. `submit` presses Enter afterwards."""
        return await self._act("type", page, ref=ref, text=text, submit=submit)

    async def select(self, ref: str, choice: str | Sequence[str], **page: Unpack[PageSettings]) -> BrowserPage:
        """By label or by value."""
        return await self._act("select", page, ref=ref, options=several(choice))

    async def upload(self, ref: str, paths: StrPath | Sequence[StrPath], **page: Unpack[PageSettings]) -> BrowserPage:
        """Gives files of the machine to a file field."""
        return await self._act("upload", page, ref=ref, paths=several(paths))

    async def press(self, keys: str, **page: Unpack[PageSettings]) -> BrowserPage:
        """Such as "Enter" or "Control+a"."""
        return await self._act("press", page, keys=keys)

    async def scroll(
        self, direction: Direction, *, ref: str | None = None, pixels: int | None = None, **page: Unpack[PageSettings]
    ) -> BrowserPage:
        return await self._act("scroll", page, direction=direction, ref=ref, pixels=pixels)

    async def wait_for(self, text: str, *, gone: bool | None = None, **page: Unpack[PageSettings]) -> BrowserPage:
        """Waits until the page has this text, or with `gone` until it has not."""
        return await self._act("wait", page, text=text, gone=gone)

    async def back(self, **page: Unpack[PageSettings]) -> BrowserPage:
        return await self._act("back", page)

    async def forward(self, **page: Unpack[PageSettings]) -> BrowserPage:
        return await self._act("forward", page)

    async def reload(self, **page: Unpack[PageSettings]) -> BrowserPage:
        return await self._act("reload", page)

    async def switch_tab(self, tab: str, **page: Unpack[PageSettings]) -> BrowserPage:
        return await self._act("switchTab", page, tab=tab)

    async def close_tab(self, tab: str | None = None, **page: Unpack[PageSettings]) -> BrowserPage:
        return await self._act("closeTab", page, tab=tab)

    async def answer_dialog(
        self, accept: bool, *, text: str | None = None, **page: Unpack[PageSettings]
    ) -> BrowserPage:
        return await self._act("answerDialog", page, accept=accept, text=text)

    async def cdp_url(self) -> str:
        """An address for one DevTools connection, made within a minute, as Playwright's `connect_over_cdp` takes."""
        return await socket_url(self._api, routes.connectToBrowser, *self._about)
