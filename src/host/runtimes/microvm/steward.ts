// The host's side of the script in the guest that freezes its disk. The guest thaws by itself when the host leaves, so
// a server that dies in the middle of a snapshot leaves nothing stuck.
import { randomUUID } from "node:crypto";
import { BerthError } from "../../../contract/errors.ts";
import { PATIENCE } from "./installation.ts";
import { connectLines, type LineSocket } from "./line-socket.ts";
import { runState } from "./monitor.ts";
import { type Hardware, vmPaths } from "./vm-record.ts";

const FREEZE_DEADLINE_MS = 30_000;

/** Whether it succeeded. Any request thaws the disk first. */
function ask(steward: LineSocket, request: "freeze" | "thaw" | "daemons", signal: AbortSignal): Promise<boolean> {
  const id = randomUUID();
  // The line break ends whatever an earlier host left half-said.
  return steward.ask(`\n${id} ${request}`, (line) => (line.startsWith(id) ? line === `${id} 0` : undefined), signal);
}

/** Waits until the guest runs, and tells whether it has enabled units or made containers. */
export async function hasOwnDaemons(directory: string, signal: AbortSignal): Promise<boolean> {
  using steward = connectLines(vmPaths(directory).steward);
  return await ask(steward, "daemons", signal);
}

export async function freezeDisk(directory: string, { accelerator }: Hardware): Promise<AsyncDisposable> {
  const deadlineMs = FREEZE_DEADLINE_MS * PATIENCE[accelerator];
  if ((await runState(directory)) === "io-error") {
    throw new BerthError("disk_full", "the machine is paused, as its snapshots leave no room for what it writes", {
      hint: "delete some of its snapshots, or raise its limit with `berth update --disk`",
    });
  }
  using undo = new DisposableStack();
  const steward = undo.use(connectLines(vmPaths(directory).steward));
  const refusal = (why: string, cause?: unknown): BerthError =>
    new BerthError("deadline_exceeded", `the machine did not write out and freeze its disk: ${why}`, {
      hint: "try again, or archive the machine first; `berth rollback --no-snapshot` needs no snapshot",
      cause,
    });
  const deadline = AbortSignal.timeout(deadlineMs);
  const frozen = await ask(steward, "freeze", deadline).catch((cause: unknown) => {
    throw refusal(deadline.aborted ? `it gave no answer within ${deadlineMs / 1000} s` : "it stopped", cause);
  });
  if (!frozen) throw refusal("something in it has frozen the disk already, or the disk has errors");
  // Leaving thaws it. Whatever is written in the meantime waits for that.
  const held = undo.move();
  return { [Symbol.asyncDispose]: async () => held.dispose() };
}
