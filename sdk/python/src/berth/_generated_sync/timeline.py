# Generated from _async/timeline.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Generator, Mapping
from typing import Any, Literal

from typing_extensions import Unpack

from berth._generated_sync.api import PAGE_ITEMS, Api
from berth._generated_sync.stream import streaming
from berth._generated_api import routes
from berth._generated_api.keywords import TimelineFilter
from berth._generated_api.models import TimelineEvent, TimelinePage, Verification
from berth._wire.model import Json

Order = Literal["oldest", "newest"]


def _after(event: TimelineEvent, query: Mapping[str, Any]) -> Json:
    """A name can pass to another machine, and "10m ago" moves on, so what has been read pins both for the rest."""
    return {
        **query,
        "cursor": event.cursor,
        "machine": query.get("machine") and (event.machine_id or query["machine"]),
        "since": query.get("since") if query.get("order") == "newest" else None,
    }


class Timeline:
    """What happened, in order. It is kept by the server, and outlives rollbacks and the machine itself."""

    def __init__(self, api: Api, **scope: str) -> None:
        self._api, self._scope = api, scope

    @streaming
    def list(
        self, *, order: Order = "oldest", **filter: Unpack[TimelineFilter]
    ) -> Generator[TimelineEvent, None, None]:
        query = {**filter, **self._scope, "order": order, "limit": PAGE_ITEMS}
        while True:
            page = TimelinePage(self._api.call(routes.listEvents, query=query))
            for event in page.items:
                yield event
            if page.next_cursor is None or not page.items:
                return
            query = _after(page.items[-1], query)

    def page(
        self, *, order: Order = "oldest", limit: int | None = None, **filter: Unpack[TimelineFilter]
    ) -> TimelinePage:
        query = {**filter, **self._scope, "order": order, "limit": limit}
        return TimelinePage(self._api.call(routes.listEvents, query=query))

    @streaming
    def follow(self, **filter: Unpack[TimelineFilter]) -> Generator[TimelineEvent, None, None]:
        """Every event from `cursor`, or from the first, and then each new one.

        Each comes once, across dropped connections and restarts of the server. A machine's ends when it is deleted.
        """
        query = {**filter, **self._scope, "follow": True}
        lines = self._api.follow(lambda: self._api.request(routes.streamEvents, query=query), lambda closed: closed)
        with lines:
            for line in lines:
                event = TimelineEvent(line)
                query = _after(event, query)
                yield event

    def verify(
        self, *, anchor: str | None = None, machine: str | None = None, task: str | None = None
    ) -> Verification:
        """Checks the hash chain. `anchor` is a hash that you noted earlier, which must still be in it."""
        query = {"anchor": anchor, "machine": machine, "task": task, **self._scope}
        return Verification(self._api.call(routes.verifyTimeline, query=query))
