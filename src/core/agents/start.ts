import { Readable } from "node:stream";
import type { AgentRun, StartAgent } from "../../contract/api/agents.ts";
import { BerthError } from "../../contract/errors.ts";
import { REPORTING } from "../../contract/guest/layout.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import { writeInput } from "../commands/control.ts";
import { exec } from "../commands/exec.ts";
import { presentCommand } from "../commands/rows.ts";
import { startCommand } from "../commands/start.ts";
import type { Core } from "../core.ts";
import { findMachine, type MachineRow, operate } from "../machines/rows.ts";
import { takeSnapshot } from "../snapshots/take.ts";
import { OWN_SCRIPT } from "../tasks/attempts.ts";
import { setPrompt } from "../tasks/tasks.ts";
import { AGENTS, asText } from "./catalogue.ts";
import { placeholdersOf, requireKey } from "./keys.ts";

const NOT_INSTALLED = 127;

/** Checks that the agent is there, answers its first-run questions, and returns its working directory. */
async function prepare(core: Core, caller: Caller, machine: MachineRow, request: StartAgent): Promise<string> {
  const { agent, cwd, user, env } = request;
  // If the answers cannot be written, the agent only asks.
  const shell = `${OWN_SCRIPT}command -v ${agent} >/dev/null || exit ${NOT_INSTALLED}\n${AGENTS[agent].prepare ?? ":"} >/dev/null\npwd -P`;
  const own = { ...caller, requestId: caller.requestId && `${caller.requestId} prepare` };
  const settings = { cwd, user, env, timeout: 60, encoding: "utf8", maxOutput: 65_536 } as const;
  const result = await exec(core, own, machine.id, { ...settings, shell, why: `prepare for ${agent}` });
  if (result.exitCode === 0) return result.stdout.replace(/\n$/, "");
  if (result.exitCode !== NOT_INSTALLED) {
    throw new BerthError("guest_error", `cannot start ${agent}: ${result.reason ?? "preparing for it failed"}`, {
      hint: `berth logs ${result.id}`,
    });
  }
  throw new BerthError("unsupported", `${agent} is not installed in machine "${machine.name}"`, {
    hint: `create a machine with \`--image agents\` (\`sudo berth image build agents\` makes that), or install it in this one: npm install -g ${AGENTS[agent].package}`,
  });
}

/** All that can be refused comes before the snapshot. A retry finds the snapshot and the command that it made. */
export async function startAgent(
  core: Core,
  caller: Caller,
  reference: string,
  request: StartAgent,
): Promise<AgentRun> {
  const { agent, cwd, user, timeout, attach, unattended = false, args = [] } = request;
  const machine = await findMachine(core, caller, reference, "operate");
  const env = { ...(await placeholdersOf(core, machine)), ...fromJson(machine.settings).env, ...request.env };
  if (!request.ownLogin) await requireKey(core, machine, agent, env);
  const directory = await prepare(core, caller, machine, request);

  const snapshot = await operate(core, machine, (row) =>
    takeSnapshot(core, caller, row, { cause: "command", labels: { agent } }),
  );
  await setPrompt(core, caller, machine.id, request.prompt);
  const start = AGENTS[agent].start({ prompt: asText(request.prompt), unattended, args, directory, env });
  const defaults = Object.entries({ BASH_ENV: REPORTING.script, ...start.env }).filter(([name]) => !(name in env));
  const { row } = await startCommand(core, caller, machine.id, {
    argv: [agent, ...start.args],
    env: { ...Object.fromEntries(defaults), ...request.env },
    tty: !unattended && (request.terminal ?? true),
    interactive: start.stdin !== undefined,
    why: `coding agent ${agent}`,
    cwd,
    user,
    timeout,
    attach,
  });
  if (start.stdin !== undefined) {
    const content = Readable.from([Buffer.from(start.stdin)]);
    await writeInput(core, caller, row.id, { content, close: true, writer: "agent", offset: 0 });
  }
  return { ...presentCommand(row), snapshotId: snapshot.id };
}
