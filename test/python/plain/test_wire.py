"""What a real server will not do on demand."""

import asyncio
import gc
import json
import pickle
import socket
import threading
from datetime import datetime

import httpx
import pytest

from berth import (
    AsyncBerth,
    BadResponseError,
    Berth,
    BerthError,
    ConnectionFailedError,
    FileInfo,
    ForkError,
    InvalidArgumentError,
    NoCapacityError,
    RateLimitedError,
    Retry,
)

URL = "http://stand-in.test"


def problem(status, code, **headers):
    return httpx.Response(status, headers=headers, json={"code": code, "detail": f"it is {code}", "hint": "a hint"})


def answering(*answers, **options):
    seen = []

    def answer(request):
        seen.append(request)
        given = answers[len(seen) - 1]
        return given if isinstance(given, httpx.Response) else httpx.Response(200, json=given)

    return Berth(URL, api_key="key", transport=httpx.MockTransport(answer), **options), seen


def test_busy_answers_are_retried_under_one_key_and_others_are_not():
    busy = [problem(429, "rate_limited"), httpx.Response(502, text="<html>"), problem(503, "unavailable")]
    told = []
    berth, seen = answering(*busy, {"id": "m-1"}, problem(503, "no_capacity"), retry=Retry(on_retry=told.append))
    assert berth.machines.create().id == "m-1"
    with pytest.raises(NoCapacityError):
        berth.machines.create()
    keys = [request.headers["idempotency-key"] for request in seen]
    assert [key == keys[0] for key in keys] == [True] * 4 + [False]
    assert [error.status for error in told] == [429, 502, 503]

    with pytest.raises(RateLimitedError) as refused:
        answering(problem(429, "rate_limited", **{"retry-after": "3600"}))[0].who_am_i()
    assert refused.value.retry_after == 3600


def test_a_delete_that_the_agent_may_have_done_before_it_died_succeeds():
    berth, seen = answering(problem(503, "unavailable"), problem(404, "file_not_found"))
    berth.machines.ref("m").files.remove("note")
    assert len(seen) == 2


def test_a_newer_server_is_understood():
    berth, _ = answering({"id": "m-1", "state": "dreaming", "newField": 1, "exec": 2}, problem(418, "teapot"))
    machine = berth.machines.get("dev")
    assert (machine.state, machine.raw["newField"], machine.name) == ("dreaming", 1, None)
    with pytest.raises(BerthError) as refused:
        machine.exec("true")
    copy = pickle.loads(pickle.dumps(refused.value))
    assert (copy.code, copy.status, str(copy)) == ("teapot", 418, "it is teapot\nhint: a hint")
    assert FileInfo({"modifiedAt": "+012345-01-01T00:00:00.000Z"}).modified_at.year == datetime.max.year


def test_a_list_fetches_pages_as_it_is_read():
    berth, seen = answering({"items": [{"id": "a"}], "nextCursor": "n+1"}, {"items": [{"id": "b"}], "nextCursor": None})
    machines = berth.machines.list(labels={"myKey": "v"})
    assert (next(machines).id, len(seen)) == ("a", 1)
    assert [machine.id for machine in machines] == ["b"]
    assert dict(seen[1].url.params) == {"label": "myKey=v", "limit": "500", "cursor": "n+1"}


def test_a_partial_fork_hands_over_what_was_made():
    failed = {"name": "b", "machine": None, "error": problem(503, "no_capacity").json()}
    berth, _ = answering({"forks": [{"name": "a", "machine": {"id": "m-2"}, "error": None}, failed]})
    with pytest.raises(ForkError) as partial:
        berth.machines.ref("dev").fork(count=2)
    assert [fork.id for fork in partial.value.forks] == ["m-2"]
    assert [(name, type(error)) for name, error in partial.value.failures] == [("b", NoCapacityError)]


# httpcore leaves a Unix socket that failed to connect for the collector to close.
@pytest.mark.filterwarnings("ignore:unclosed <socket.socket")
def test_what_is_not_berth_is_named(tmp_path):
    for answer in (httpx.Response(200, text="<html>"), httpx.Response(301), httpx.Response(404, json=[])):
        with pytest.raises(BadResponseError):
            answering(answer)[0].who_am_i()

    async def ask(**where):
        async with AsyncBerth(api_key="key", **where) as berth:
            await berth.who_am_i()

    def refused(match, **where):
        with pytest.raises(ConnectionFailedError, match=match), Berth(api_key="key", **where) as berth:
            berth.who_am_i()
        with pytest.raises(ConnectionFailedError, match=match):
            asyncio.run(ask(**where))

    def babble():
        for _ in range(4):
            with own.accept()[0] as peer:
                peer.recv(65536)
                peer.sendall(b"SSH-2.0-nothing\r\n\r\n")

    refused("no such socket", socket_path=tmp_path / "none", retry=Retry(first_contact=0))
    gc.collect()
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{own.getsockname()[1]}"
        refused("nothing is listening", url=f"http://{address}", retry=Retry(first_contact=0.05))
        own.listen()
        threading.Thread(target=babble, daemon=True).start()
        refused("http or https", url=f"http://{address}")
        refused("http or https", url=f"https://{address}")


def test_what_would_be_stored_as_something_else_is_refused():
    berth, seen = answering()
    for content in (None, {"key": "value"}):
        with pytest.raises(InvalidArgumentError, match="content must be"):
            berth.machines.ref("m").files.write("config.json", content)
    with pytest.raises(InvalidArgumentError, match="9007199254740993 is too large"):
        berth.tasks.ref("t").checkpoints.save({"ids": [2**53 + 1]})
    assert seen == []


def test_the_blocking_client_spends_no_key_on_an_async_function():
    berth, seen = answering()
    with pytest.raises(InvalidArgumentError, match="AsyncBerth"):
        berth.tasks.ref("t").once("key", asyncio.sleep)
    assert seen == []


def test_cancelling_cancels_a_build_and_kills_a_command_that_lacks_input():
    seen, stalled = [], asyncio.Event()

    async def stall(first=b""):
        yield first
        stalled.set()
        await asyncio.Future()

    async def answer(request):
        seen.append(f"{request.method} {request.url.path}")
        if seen[-1] == "POST /v1/builds":
            return httpx.Response(200, content=stall(json.dumps({"type": "started", "build": "b"}).encode() + b"\n"))
        if request.method == "GET":
            await asyncio.Future()
        return httpx.Response(200, json={"id": "c", "state": "running", "created": True})

    async def main():
        berth = AsyncBerth(URL, api_key="key", transport=httpx.MockTransport(answer))
        for call, last in [
            (berth.environments.build({"name": "a"}), "DELETE /v1/builds/b"),
            (berth.machines.ref("m").exec("cat", stdin=stall()), "POST /v1/commands/c/kill"),
        ]:
            stalled.clear()
            task = asyncio.create_task(call)
            await stalled.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert seen[-1] == last
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(main())
