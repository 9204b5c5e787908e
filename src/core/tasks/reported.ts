// Commands that Berth did not start, and knows of only by the machine's own word.
import type { ReportAttempt } from "../../contract/api/tasks.ts";
import { plainText } from "../../lib/plain-text.ts";
import type { Caller } from "../access/caller.ts";
import { commandIn } from "../agents/shell-lines.ts";
import type { Core } from "../core.ts";
import { findMachine } from "../machines/rows.ts";
import { recordRationed } from "../timeline/rationed.ts";
import { maskFor } from "../timeline/secrets.ts";
import { addAttempt, describeAttempt } from "./attempt-rows.ts";
import { isAttempt } from "./attempts.ts";

export async function reportAttempt(
  core: Core,
  caller: Caller,
  reference: string,
  report: ReportAttempt,
): Promise<void> {
  const { id: machineId, name: machineName, taskId } = await findMachine(core, caller, reference, "operate");
  const line = commandIn(report.command);
  if (line === null || !isAttempt(line)) return;
  const attempt = describeAttempt(await maskFor(core.db, caller.projectId), {
    place: { taskId, machineId, machineName, commandId: null, lastAt: Date.now() },
    line,
    exitCode: report.exitCode,
    cwd: report.cwd,
    outputs: [plainText(Buffer.from(report.output ?? ""))],
  });
  const { command, cwd, exitCode, output } = attempt;
  await core.db.transaction().execute(async (db) => {
    await addAttempt(db, attempt);
    const data = { command, cwd, exitCode, output };
    await recordRationed(core, db, caller, { kind: "command.reported", machineId, data });
  });
}
