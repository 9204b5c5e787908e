// What the timeline keeps of a command. The ends of its output are in its last event, so they are searched, hashed and
// kept like the rest. All of it stays in the command's log for a shorter time.

import { KiB } from "../../contract/units.ts";
import { plainText } from "../../lib/plain-text.ts";
import { shellWord } from "../../lib/shell-word.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { fromJson } from "../../store/json.ts";
import { system } from "../access/caller.ts";
import type { CommandRow } from "../commands/rows.ts";
import type { Core } from "../core.ts";
import type { Mask } from "./mask.ts";
import { record } from "./record.ts";
import { maskFor } from "./secrets.ts";

const HEAD = 4 * KiB;
const TAIL = 12 * KiB;

export function commandLine(row: CommandRow): string {
  const { argv, shell } = fromJson(row.request);
  return argv?.map(shellWord).join(" ") ?? shell ?? "(login shell)";
}

export function commandStarted(row: CommandRow): object {
  const { cwd, user, tty, why } = fromJson(row.request);
  return { commandId: row.id, command: commandLine(row), user, cwd, why, key: row.key, tty: tty !== null };
}

export function recordFailedStart(core: Core, row: CommandRow, error: unknown): Promise<void> {
  const data = { ...commandStarted(row), reason: messageOf(error) };
  return record(core.db, system(row.projectId), { kind: "command.failed", machineId: row.machineId, data });
}

async function readLog(core: Core, id: string, from: number, to: number): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  for await (const event of core.host.commands.read(id, { cursor: from, follow: false })) {
    if (event.type === "cut") break;
    pieces.push(event.data);
    if (event.cursor >= to) break;
  }
  return Buffer.concat(pieces).subarray(0, to - from);
}

async function excerptOf(core: Core, { id, outputBytes }: CommandRow, mask: Mask): Promise<object> {
  // More is read than is kept, so that a secret which lies across a cut is seen whole.
  const [headBytes, tailBytes] = [HEAD + mask.reach, TAIL + mask.reach];
  const whole = outputBytes <= headBytes + tailBytes;
  const first = await readLog(core, id, 0, whole ? outputBytes : headBytes);
  const last = whole ? first : await readLog(core, id, outputBytes - tailBytes, outputBytes);
  const isBinary = (bytes: Buffer): boolean => bytes.toString().split(/[\0\ufffd]/).length > 8 + bytes.length / 10;
  if (isBinary(first) && isBinary(last)) return { outputOmitted: "binary" };
  const head = plainText(first);
  if (whole && head.length <= HEAD + TAIL) return { output: mask.apply(head) };
  const tail = whole ? head : plainText(last);
  const ends = [
    mask.apply(head, 0, Math.max(0, Math.min(HEAD, head.length - mask.reach))),
    mask.apply(tail, Math.max(mask.reach, tail.length - TAIL)),
  ];
  return { output: ends.join("\n[…]\n"), outputOmitted: "middle" };
}

/** What scp, sftp, rsync and git print is the contents of files. */
export async function isTransfer(core: Core, row: CommandRow): Promise<boolean> {
  const session = core.db.selectFrom("sshSessions").select("transfer").where("commandId", "=", row.id);
  return fromJson(row.request).attach && Boolean((await session.executeTakeFirst())?.transfer);
}

async function outputOf(core: Core, row: CommandRow): Promise<object> {
  if (row.outputBytes === 0) return { output: "" };
  if (await isTransfer(core, row)) return { outputOmitted: "transfer" };
  return excerptOf(core, row, await maskFor(core.db, row.projectId)).catch((err: unknown) => {
    core.log.warn({ err, command: row.id }, "cannot read a command's output for the timeline");
    return { outputOmitted: "unreadable" };
  });
}

/** `row` is as it will be once the end is recorded. Call it outside any transaction. */
export async function commandEnded(core: Core, row: CommandRow & { endedAt: number }): Promise<object> {
  core.timeline.due.set(row.machineId, "command");
  const { state, exitCode, signal, reason, outputBytes } = row;
  const outcome = { state, exitCode, signal, reason, durationMs: row.endedAt - row.createdAt, outputBytes };
  return { ...commandStarted(row), ...outcome, ...(await outputOf(core, row)) };
}
