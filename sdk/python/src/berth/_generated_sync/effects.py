# Generated from _async/effects.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from typing_extensions import Unpack

from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._generated_api import routes
from berth._generated_api.keywords import EffectFilter
from berth._generated_api.models import CreatedWebhook, Effect, LedgerStatus, Webhook


class Effects(Part):
    """The ledger of what machines have written to other people's servers."""

    def list(self, *, machine: str | None = None, **filter: Unpack[EffectFilter]) -> Stream[Effect]:
        """Oldest first. `machine` means the ledger of its task."""
        return self._pages(Effect, routes.listEffects, machine=machine, **filter)

    def get(self, effect: str | Effect) -> Effect:
        return Effect(self._call(routes.getEffect, effect))

    def approve(self, effect: str | Effect, *, always: bool | None = None, rule: str | None = None) -> Effect:
        """Sends a held write, once, and returns its outcome, which may be `failed` or `unknown`."""
        return Effect(self._call(routes.approveEffect, effect, body={"always": always, "rule": rule}))

    def reject(self, effect: str | Effect, *, reason: str | None = None) -> Effect:
        """The machine is told the `reason`."""
        return Effect(self._call(routes.rejectEffect, effect, body={"reason": reason}))

    def status(self) -> LedgerStatus:
        return LedgerStatus(self._call(routes.getLedger))

    def acknowledge_restore(self) -> LedgerStatus:
        """Accepts that a restored ledger lacks what came after its back-up. For the operator."""
        return LedgerStatus(self._call(routes.acknowledgeRestore))


class Webhooks(Part):
    """The one URL of a project that hears of held writes. It takes a key with the `admin` scope."""

    def set(self, url: str) -> CreatedWebhook:
        """The answer's `secret` signs each call, and is shown only here."""
        return CreatedWebhook(self._call(routes.setWebhook, body={"url": url}))

    def get(self) -> Webhook:
        return Webhook(self._call(routes.getWebhook))

    def delete(self) -> None:
        self._call(routes.deleteWebhook)
