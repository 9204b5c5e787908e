import pytest

from berth import ConflictError, InvalidArgumentError, OnceFailedError, OutcomeUnknownError
from berth._runtime.on_asyncio import Event, Job, sleep


async def test_a_checkpoint_keeps_its_keys_as_they_are(machine):
    task = await machine.task.start(prompt="plan")
    assert await task.checkpoints.get() is None
    data = {"nextStep": None, "if_version": [{"createdAt": "x", "from_": 1}], "é": "\U0001f600"}
    await task.checkpoints.save(data, if_version=0)
    assert (await task.checkpoints.get()).data == data
    with pytest.raises(ConflictError):
        await task.checkpoints.save({}, if_version=0)
    with pytest.raises(InvalidArgumentError, match="JSON"):
        await task.checkpoints.save({"x": float("nan")})
    assert "plan" in (await task.brief(budget=200)).text


async def test_work_is_done_once_and_a_second_asker_waits_beyond_the_lease(machine, flaky):
    client, cuts = flaky
    begun, results = Event(), []

    async def work():
        begun.set()
        await sleep(2.5)
        return {"pullRequest": 7}

    async def first():
        results.append(await client.tasks.ref(machine.id).once("slow", work, lease=2))

    cuts.append(0)
    job = Job(first)
    assert await begun.wait(60)
    results.append(await machine.task.once("slow", lambda: pytest.fail("it ran twice")))
    await job.wait()
    assert results == [{"pullRequest": 7}] * 2


async def test_work_that_failed_or_was_interrupted_is_not_repeated_until_it_is_settled(machine):
    task = machine.task

    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(ZeroDivisionError):
        await task.once("fails", lambda: 1 / 0)
    with pytest.raises(OnceFailedError, match="ZeroDivisionError"):
        await task.once("fails", lambda: 1)
    await task.settle("fails", "retry")
    assert await task.once("fails", lambda: None) is None

    with pytest.raises(InvalidArgumentError):
        await task.once("unstorable", object)
    with pytest.raises(OnceFailedError, match="ran to its end"):
        await task.once("unstorable", lambda: 1)

    with pytest.raises(KeyboardInterrupt):
        await task.once("cut", interrupted, lease=1)
    with pytest.raises(OutcomeUnknownError):
        await task.once("cut", lambda: 1)
