// A command's result as text: how it stands, then the head and the tail of what it printed.
import type { Command } from "../../contract/api/commands.ts";
import { getCommand, readOutput } from "../../core/commands/output.ts";
import { plainText } from "../../lib/plain-text.ts";
import { endWithin, startWithin } from "./budget.ts";
import type { Context } from "./tool.ts";

/** MCP clients commonly give up after a minute. */
export const LONGEST_WAIT = 50;

/** Both streams in the order written. Only `keep` bytes of each end are held. */
async function endsOf({ core, caller, signal }: Context, id: string, cursor: number, keep: number) {
  let [head, tail]: [Buffer, Buffer] = [Buffer.alloc(0), Buffer.alloc(0)];
  let [start, end] = [cursor, cursor];
  for await (const event of await readOutput(core, caller, id, { cursor, follow: false, signal })) {
    if (event.type === "end") break;
    if (event.type === "cut") {
      if (head.length === 0) start = event.cursor;
      tail = Buffer.alloc(0);
    } else {
      if (start + head.length === end && head.length <= keep) head = Buffer.concat([head, event.data]);
      tail = Buffer.concat([tail, event.data]).subarray(-keep);
    }
    end = event.cursor;
  }
  return { head, tail, start, end };
}

function standing({ id, state, exitCode, reason, timedOut, failedBefore }: Command, cursor: number): string {
  if (state === "running") return `still running as ${id}; output(command="${id}", cursor=${cursor}) waits for more`;
  const cause = reason ?? (timedOut ? "timed out" : undefined);
  const repeat = failedBefore && `; it already failed the same way ${failedBefore.times}× in this task`;
  return `${state === "exited" ? `exit ${exitCode}` : state}${cause ? ` (${cause})` : ""}${repeat ?? ""}`;
}

/** With `fromHead`, all of the budget goes to what follows the cursor. */
export async function describeCommand(
  context: Context,
  id: string,
  { cursor = 0, wait, fromHead = false }: { cursor?: number | undefined; wait: number; fromHead?: boolean },
): Promise<{ command: Command; status: string; output: string }> {
  const { core, caller, signal, settings, involved } = context;
  const command = await getCommand(core, caller, id, { wait, signal });
  involved.machines.add(command.machineId);
  involved[command.state === "running" ? "running" : "ended"].add(id);

  const { budget } = settings;
  const { head, tail, start, end } = await endsOf(context, id, cursor, budget);
  const parts = start > cursor ? [`[${start - cursor} bytes are no longer kept]`] : [];
  const isWhole = head.length === end - start && head.length <= budget;
  const headEnd = endWithin(head, isWhole || fromHead ? budget : Math.floor(budget / 3));
  parts.push(plainText(head.subarray(0, headEnd)).replace(/\n$/, ""));
  if (!isWhole) {
    const last = fromHead ? Buffer.alloc(0) : tail.subarray(headEnd - budget);
    const shown = last.subarray(startWithin(last));
    const next = start + headEnd;
    parts.push(`[${end - next - shown.length} bytes not shown: output(command="${id}", cursor=${next})]`);
    parts.push(plainText(shown).replace(/\n$/, ""));
  }
  return { command, status: standing(command, end), output: parts.filter(Boolean).join("\n") };
}
