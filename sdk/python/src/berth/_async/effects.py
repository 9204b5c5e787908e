from typing_extensions import Unpack

from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream
from berth._generated_api import routes
from berth._generated_api.keywords import EffectFilter
from berth._generated_api.models import CreatedWebhook, Effect, LedgerStatus, Webhook


class AsyncEffects(AsyncPart):
    """The ledger of what machines have written to other people's servers."""

    def list(self, *, machine: str | None = None, **filter: Unpack[EffectFilter]) -> AsyncStream[Effect]:
        """Oldest first. `machine` means the ledger of its task."""
        return self._pages(Effect, routes.listEffects, machine=machine, **filter)

    async def get(self, effect: str | Effect) -> Effect:
        return Effect(await self._call(routes.getEffect, effect))

    async def approve(self, effect: str | Effect, *, always: bool | None = None, rule: str | None = None) -> Effect:
        """Sends a held write, once, and returns its outcome, which may be `failed` or `unknown`."""
        return Effect(await self._call(routes.approveEffect, effect, body={"always": always, "rule": rule}))

    async def reject(self, effect: str | Effect, *, reason: str | None = None) -> Effect:
        """The machine is told the `reason`."""
        return Effect(await self._call(routes.rejectEffect, effect, body={"reason": reason}))

    async def status(self) -> LedgerStatus:
        return LedgerStatus(await self._call(routes.getLedger))

    async def acknowledge_restore(self) -> LedgerStatus:
        """Accepts that a restored ledger lacks what came after its back-up. For the operator."""
        return LedgerStatus(await self._call(routes.acknowledgeRestore))


class AsyncWebhooks(AsyncPart):
    """The one URL of a project that hears of held writes. It takes a key with the `admin` scope."""

    async def set(self, url: str) -> CreatedWebhook:
        """The answer's `secret` signs each call, and is shown only here."""
        return CreatedWebhook(await self._call(routes.setWebhook, body={"url": url}))

    async def get(self) -> Webhook:
        return Webhook(await self._call(routes.getWebhook))

    async def delete(self) -> None:
        await self._call(routes.deleteWebhook)
