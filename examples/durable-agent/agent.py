"""An agent that survives the loss of its machine, and its own death.

    python3 agent.py "echo one >> notes" "sleep 30" "cat notes"

Delete its machine while it works (`berth rm NAME`). It makes another, with the disk as the last finished step left it,
and goes on from there. Or kill this program, and start it again with `--task ID`. Either way, no finished step runs
again, and the report is published once.
"""

import argparse
import sys
from pathlib import Path

from berth import Berth, Machine, MachineFailedError, MachineNotRunningError, NotFoundError

MOST_MACHINES = 5


class InterruptedStepError(Exception):
    """The machine stopped under a step, which may have left the disk half changed."""


def work(machine: Machine, steps: list[str]) -> list[str]:
    last = machine.task.checkpoints.get()
    outputs = last.data["outputs"] if last else []
    # A real agent would give machine.task.brief().text to a model here, and ask it for the next step.
    for step in steps[len(outputs) :]:
        print(f"{machine.name}: {step}", flush=True)
        result = machine.exec(step)
        if result.state == "interrupted":
            raise InterruptedStepError(result.reason)
        if result.exit_code != 0:
            sys.exit(f"the step failed with exit code {result.exit_code}: {result.stderr}")
        outputs.append(result.stdout)
        # The progress and the disk are saved as one, outside the machine.
        machine.task.checkpoints.save({"outputs": outputs}, snapshot=True)
    return outputs


def publish(report: Path, outputs: list[str]) -> str:
    """Stands for what must never happen twice: a pull request, a payment, an e-mail."""
    with report.open("a") as file:
        file.writelines(outputs)
    return str(report)


def run(berth: Berth, task_id: str | None, steps: list[str], report: Path) -> str:
    for _ in range(MOST_MACHINES):
        # A machine that continues a task starts from the disk of its last checkpoint.
        with berth.machines.temporary(task=task_id, ttl="1h") as machine:
            task_id = machine.task_id
            print(f"task {task_id} is on {machine.name}", flush=True)
            try:
                outputs = work(machine, steps)
                break
            except (InterruptedStepError, NotFoundError, MachineFailedError, MachineNotRunningError):
                print(f"lost {machine.name}", flush=True)
    else:
        sys.exit(f"gave up after {MOST_MACHINES} machines; go on with --task {task_id}")

    task = berth.tasks.ref(task_id)
    published = task.once("publish", lambda: publish(report, outputs))
    task.end(outcome=f"published {published}")
    return published


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="+", help="shell commands, run in order")
    parser.add_argument("--task", help="continue this task")
    parser.add_argument("--report", type=Path, default=Path("report.txt"), help="where the steps' output is added")
    arguments = parser.parse_args()
    with Berth() as berth:
        print("published", run(berth, arguments.task, arguments.steps, arguments.report))
