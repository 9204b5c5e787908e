// Every command that ends is filed among its task's attempts, which outlive its machine, its row and its log.
//
// A failure is filed before its result is given, as the result says whether it is a repeat. A success must not wait for
// that, and is filed within a second or before anybody looks. `unfiledCommands` carries either across a crash.
import { TOOLS_DIRECTORY } from "../../contract/guest/layout.ts";
import { KiB } from "../../contract/units.ts";
import { plainText } from "../../lib/plain-text.ts";
import { shellWord } from "../../lib/shell-word.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { CommandRequest, Row } from "../../store/tables.ts";
import type { CommandRow } from "../commands/rows.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { timeOf } from "../pages.ts";
import { isTransfer } from "../timeline/commands.ts";
import { maskFor } from "../timeline/secrets.ts";
import { addAttempt, describeAttempt } from "./attempt-rows.ts";

type Unfiled = Row<"unfiledCommands">;

/** Far more is read than is kept, so that the cut falls in neither a secret nor what is compared. */
const READ_BYTES = 16 * KiB;
/** A look at the task's own memory would otherwise find itself, with all that it printed. */
const RECALLING = /^berth (tried|brief|checkpoint|decide|decisions|task|timeline|effects)\b[^;&|\n]*$/;

/** Starts a script that Berth runs for itself, which is no attempt at the task. */
export const OWN_SCRIPT = "# Run by Berth\n";

function lineOf({ argv, shell }: CommandRequest): string | null {
  const [program = "", flag, script, more] = argv ?? [];
  if (/^(\/usr)?(\/bin\/)?(ba)?sh$/.test(program) && flag === "-c" && script && more === undefined) return script;
  return argv?.map(shellWord).join(" ") ?? shell;
}

export function isAttempt(line: string): boolean {
  return !line.startsWith(OWN_SCRIPT) && !line.startsWith(`${TOOLS_DIRECTORY}/lib/`) && !RECALLING.test(line);
}

/** In the transaction that adds the command. */
export async function expectAttempt(db: Database, machine: MachineRow, command: CommandRow): Promise<void> {
  const line = lineOf(fromJson(command.request));
  if (line === null || !isAttempt(line)) return;
  await db
    .insertInto("unfiledCommands")
    .values({ commandId: command.id, taskId: machine.taskId, machineName: machine.name })
    .execute();
}

/** The end of its output as it arrived, and of each stream alone: the two may interleave differently each time. */
async function tailsOf(core: Core, command: CommandRow, bytes: number): Promise<string[]> {
  const { id, outputBytes } = command;
  if (outputBytes === 0 || (await isTransfer(core, command))) return ["", "", ""];
  const cursor = Math.max(0, outputBytes - bytes);
  const events = await Array.fromAsync(core.host.commands.read(id, { cursor, follow: false }));
  const chunks = events.filter((event) => event.type === "output");
  return [undefined, "stdout", "stderr"].map((only) => {
    const data = Buffer.concat(chunks.filter(({ stream }) => (only ?? stream) === stream).map((chunk) => chunk.data));
    const text = plainText(data);
    // Its first line is cut, and may begin in the middle of a secret.
    return cursor > 0 ? text.replace(/^.*\n/, "") : text;
  });
}

async function file(core: Core, command: CommandRow, { taskId, machineName }: Unfiled): Promise<void> {
  const { id, machineId, exitCode, reason } = command;
  const request = fromJson(command.request);
  const mask = await maskFor(core.db, command.projectId);
  const attempt = describeAttempt(mask, {
    place: { taskId, machineId, machineName, commandId: id, lastAt: command.endedAt ?? Date.now() },
    line: lineOf(request) ?? "",
    exitCode,
    user: request.user,
    cwd: request.cwd,
    why: request.why,
    reason,
    outputs: await tailsOf(core, command, READ_BYTES + mask.reach),
  });
  await core.db.transaction().execute(async (db) => {
    const taken = await db.deleteFrom("unfiledCommands").where("commandId", "=", id).executeTakeFirst();
    if (taken.numDeletedRows === 0n) return;
    const earlier = await addAttempt(db, attempt);
    if (!earlier?.commandId || attempt.outcome !== "failed") return;
    const { times, commandId, machineName } = earlier;
    const failedBefore = toJson({ times, lastAt: timeOf(earlier.lastAt), commandId, machineName });
    await db.updateTable("commands").set({ failedBefore }).where("id", "=", id).execute();
  });
}

/** `command` is the row as it is about to be. This never fails: the command's result matters more, and upkeep tries again. */
export async function fileFailure(core: Core, command: CommandRow): Promise<void> {
  if (!command.exitCode) return;
  try {
    const waiting = core.db.selectFrom("unfiledCommands").selectAll().where("commandId", "=", command.id);
    for (const unfiled of await waiting.execute()) await file(core, command, unfiled);
  } catch (err) {
    core.log.warn({ err, command: command.id }, "cannot file a failed command yet");
  }
}

/** Files the commands that have ended, of one task or of all. */
export async function fileAttempts(core: Core, taskId?: string): Promise<void> {
  const ended = core.db
    .selectFrom("unfiledCommands")
    .selectAll()
    .where((where) =>
      where.exists(
        where.selectFrom("commands").select("id").whereRef("id", "=", "commandId").where("endedAt", "is not", null),
      ),
    );
  for (const unfiled of await (taskId ? ended.where("taskId", "=", taskId) : ended).execute()) {
    const command = await core.db
      .selectFrom("commands")
      .selectAll()
      .where("id", "=", unfiled.commandId)
      .executeTakeFirst();
    if (command) await file(core, command, unfiled);
    await new Promise(setImmediate);
  }
}
