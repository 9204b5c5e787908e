import { text } from "node:stream/consumers";
import type { AgentName, AgentRun } from "@berth/sdk";
import type { Command } from "commander";
import { connect } from "../client.ts";
import { exitingAsCommand, UsageError } from "../failure.ts";
import { addVariable, examples, type JsonFlag } from "../flags.ts";
import { reportEnd } from "../session/outcome.ts";
import { runSession } from "../session/session.ts";
import { terminalSize } from "../session/terminal.ts";
import { print, printJson, progress } from "../text/print.ts";
import { withPlaceFlags } from "./exec.ts";

interface AgentFlags extends JsonFlag {
  unattended?: boolean;
  detach?: boolean;
  ownLogin?: boolean;
  cwd?: string;
  user?: string;
  timeout?: string;
  e?: Record<string, string>;
  detachKeys?: number[];
}

export function registerAgent(program: Command): void {
  const agent = program
    .command("agent")
    .description("take a snapshot, and start a coding agent in a terminal that can be left")
    .usage("[options] <machine> <agent> <prompt> [-- <agent's args...>]")
    .argument("<machine>")
    .argument("<agent>", "claude, codex, gemini, opencode or pi")
    .argument("<prompt>", "- for stdin")
    .argument("[args...]")
    .option("--unattended", "run to the end with no permission prompt, and print what it says")
    .option("-d, --detach", "print the command's id and return; see `attach`, `logs` and `wait`")
    .option("--timeout <duration>", "then kill all its processes, such as 30m")
    .option("-e <K=V>", "set a variable (repeatable)", addVariable)
    .option("--own-login", "start it without an API key: it has been logged in some other way")
    .option("--json", "with --detach or --unattended, print the command or its result as JSON");
  withPlaceFlags(agent)
    .addHelpText(
      "after",
      examples(
        "berth secret set ANTHROPIC_API_KEY --host api.anthropic.com",
        "berth create dev --image agents --secret ANTHROPIC_API_KEY",
        'berth agent dev claude "fix the failing test" --cwd /root/app',
        "berth agent dev claude - --unattended -- --model opus < task.md",
      ),
    )
    .action(exitingAsCommand(run));
}

async function run(
  machine: string,
  agent: AgentName,
  given: string,
  args: string[],
  flags: AgentFlags,
): Promise<number> {
  const { unattended, ownLogin, cwd, user, timeout, e: env, detach, json, detachKeys } = flags;
  if (args[0] !== undefined && !process.argv.includes("--"))
    throw new UsageError("the prompt must be one argument", "put it in quotes, and the agent's own flags after --");
  if (!detach && !unattended && (json || given === "-" || !process.stdin.isTTY)) {
    throw new UsageError(
      "the agent would wait at a terminal that nobody can type in",
      "add --unattended to let it run to the end, or --detach to attach later",
    );
  }
  const prompt = given === "-" ? await text(process.stdin) : given;
  const settings = { unattended, ownLogin, args, cwd, user, timeout, env, terminal: terminalSize() ?? undefined };
  const { agents } = connect().machines.ref(machine);

  if (detach || json) {
    const started = await agents.start(agent, prompt, settings);
    if (detach) return (json ? printJson(started) : print(started.id)).then(() => 0);
    const result = await started.result();
    await printJson({ ...result, snapshotId: started.snapshotId });
    return reportEnd(result);
  }
  let started: AgentRun | undefined;
  const { exitCode } = await runSession({
    open: async (signal) => (started = await agents.start(agent, prompt, { ...settings, attach: true, signal })),
    input: !unattended,
    detachKeys,
  });
  if (started) progress(`See its work with: berth diff ${machine} ${started.snapshotId} --patch`);
  return exitCode;
}
