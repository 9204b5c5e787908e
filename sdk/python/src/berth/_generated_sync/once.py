# Generated from _async/once.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

from berth._generated_sync.api import Api
from berth._errors import BerthError, OnceFailedError
from berth._generated_api import routes
from berth._generated_api.errors import InvalidArgumentError, OutcomeUnknownError, TooLargeError
from berth._runtime.on_threads import Event, Job, check_callable, resolve, sleep, to_the_end
from berth._wire.model import Json

_LONGEST_POLL_SECONDS = 1
_REASON_CHARACTERS = 1000


def _result_of(run: Json) -> Any:
    """An earlier run's result, or the reason that there is none."""
    if run["state"] == "done":
        return run.get("result")
    settle = f"task.settle(), or berth task settle {run['taskId']} KEY"
    hint = f"find out what it did, then settle it as done or for a retry: {settle}"
    if run["state"] == "failed":
        raise OnceFailedError(f"the one run of {run['key']!r} failed: {run['reason']}", hint=hint)
    raise OutcomeUnknownError(f"the outcome of {run['key']!r} is unknown: {run['reason']}", hint=hint)


def run_once(api: Api, task: str, key: str, work: Callable[[], Any], lease: float) -> Any:
    # Before the key is spent.
    if not callable(work):
        raise InvalidArgumentError("work must be a function", hint="pass it without calling it", field="work")
    check_callable(work)
    asker = {"key": key, "holder": str(uuid4())}

    def claim() -> Json:
        return api.call(routes.claimOnce, task, body={**asker, "lease": lease})

    run, pause = claim(), 0.025
    # By id from here on: the machine may be deleted, or get another task, while the work goes on.
    task = run["taskId"]
    while not run["claimed"] and run["state"] == "running":
        sleep(pause)
        run, pause = claim(), min(_LONGEST_POLL_SECONDS, pause * 2)
    if not run["claimed"]:
        return _result_of(run)

    over = Event()

    def renew() -> None:
        while not over.wait(lease / 3):
            # A renewal that fails costs at worst an `unknown` for other askers, which the report then puts right.
            with suppress(BerthError):
                claim()

    def finish(**ending: Any) -> Json:
        # What was done is reported, whoever has stopped waiting.
        return to_the_end(lambda: api.call(routes.finishOnce, task, body={**asker, **ending}))

    renewing = Job(renew)
    try:
        value = resolve(work())
    except Exception as error:
        # Not so a cancellation or Ctrl-C. Nobody knows how far that work got, which is what a lapsed lease says.
        reason = f"{type(error).__name__}: {error}".replace("\0", "")[:_REASON_CHARACTERS]
        with suppress(BerthError):
            finish(error=reason.encode(errors="replace").decode())
        raise
    finally:
        over.set()
        renewing.cancel()

    try:
        return _result_of(finish(result=value))
    except (InvalidArgumentError, TooLargeError):
        # The work is done, so the key must not be left looking as if it might not be.
        finish(error="it ran to its end, but its result is not JSON that can be stored")
        raise
