// What an agent writes into its task, and asks of it.
import { type Attempt, BerthError } from "@berth/sdk";
import type { Command } from "commander";
import { UsageError } from "../failure.ts";
import { addItem, examples, JSON_FLAG, type JsonFlag, number } from "../flags.ts";
import { readJson, type TaskFlag, taskNamed, withTaskFlag } from "../task-flag.ts";
import { ago } from "../text/cells.ts";
import { note, print, printJson } from "../text/print.ts";
import { printListing } from "../text/table.ts";

type Flags<More = unknown> = TaskFlag & JsonFlag & More;

const SHOWN_LINES = 6;

function inTask(parent: Command, name: string, summary: string): Command {
  return withTaskFlag(parent.command(name).description(summary)).option(...JSON_FLAG);
}

export function registerMemory(program: Command): void {
  const checkpoint = program.command("checkpoint").description("save and read a task's plan and progress, as JSON");
  inTask(checkpoint, "save", "save a checkpoint, and print its version")
    .argument("[json]", "read from stdin if left out, or -")
    .option("--if-version <n>", "only if the last checkpoint has this version; 0 for none", number)
    .option("--snapshot", "tie a snapshot of the disk to it, so that both come back together")
    .option("--note <text>", "a line about it")
    .addHelpText("after", examples(`berth checkpoint save --task dev '{"done": ["schema"], "next": "api"}' --snapshot`))
    .action(save);
  inTask(checkpoint, "get", "print the last checkpoint's data; --json adds its version and the rest")
    .argument("[version]", "this one instead", number)
    .action(get);
  inTask(checkpoint, "ls", "list the checkpoints of every branch, newest first").action(listCheckpoints);

  inTask(program, "decide", "note what was chosen, and why")
    .argument("<text>")
    .requiredOption("--why <text>", "the reason")
    .option("--rejected <text>", "something that was turned down (repeatable)", addItem)
    .action(async (text: string, { task, json, why, rejected }: Flags<{ why: string; rejected?: string[] }>) => {
      const decision = await taskNamed(task).decide(text, { why, rejected });
      await (json ? printJson(decision) : print(decision.id));
    });
  inTask(program, "decisions", "list a task's decisions").action(listDecisions);

  inTask(program, "tried", "search what the task has run, in any machine, and how it ended")
    .argument("[query...]", "words of a command, its reason or its output; with none, the newest")
    .option("--failed", "only what did not succeed")
    .option("-n, --limit <n>", "how many (default: 10)", number)
    .addHelpText(
      "after",
      examples("berth tried --task dev npm install", "berth tried --task dev ECONNREFUSED --failed"),
    )
    .action(async (words: string[], { task, json, failed, limit }: Flags<{ failed?: boolean; limit?: number }>) => {
      const attempts = await taskNamed(task).tried(words.join(" "), { failed, limit });
      if (!json && attempts.length === 0) note("Nothing like that has been tried in this task.");
      await (json ? printJson(attempts) : print(attempts.flatMap(describeAttempt)));
    });

  inTask(program, "brief", "print where a task stands, for an agent with an empty context")
    .option("--budget <tokens>", "the most that it may take (default: 2000)", number)
    .action(async ({ task, json, budget }: Flags<{ budget?: number }>) => {
      const brief = await taskNamed(task).brief({ budget });
      await (json ? printJson(brief) : print(brief.text.split("\n").slice(0, -1)));
    });
}

async function save(
  given: string | undefined,
  flags: Flags<{ ifVersion?: number; snapshot?: boolean; note?: string }>,
) {
  const { task, json, ifVersion, snapshot } = flags;
  if (given === undefined && process.stdin.isTTY) {
    throw new UsageError("there is no checkpoint to save", "give JSON as an argument, or on stdin");
  }
  const { checkpoints } = taskNamed(task);
  const saved = await checkpoints.save(await readJson(given ?? "-", "the checkpoint"), {
    ifVersion,
    snapshot,
    note: flags.note,
  });
  await (json ? printJson(saved) : print(String(saved.version)));
}

async function get(version: number | undefined, { task, json }: Flags) {
  const checkpoint = await taskNamed(task).checkpoints.get({ version });
  if (checkpoint) return printJson(json ? checkpoint : checkpoint.data);
  throw new BerthError("not_found", "there is no checkpoint yet", { hint: "berth checkpoint save JSON" });
}

async function listCheckpoints(flags: Flags) {
  await printListing(await taskNamed(flags.task).checkpoints.list().toArray(), flags, {
    columns: {
      VERSION: (checkpoint) => checkpoint.version,
      AFTER: (checkpoint) => checkpoint.parentVersion || null,
      MACHINE: (checkpoint) => checkpoint.machineName,
      SNAPSHOT: (checkpoint) => checkpoint.snapshotId,
      SAVED: (checkpoint) => ago(checkpoint.createdAt),
      NOTE: (checkpoint) => checkpoint.note,
    },
  });
}

async function listDecisions(flags: Flags) {
  await printListing(await taskNamed(flags.task).decisions().toArray(), flags, {
    columns: {
      MADE: (decision) => ago(decision.createdAt),
      MACHINE: (decision) => decision.machineName,
      DECISION: (decision) => decision.text,
      WHY: (decision) => decision.why,
      REJECTED: (decision) => decision.rejected.join("; "),
    },
  });
}

function describeAttempt({ command, cwd, why, outcome, exitCode, reason, output, times, ...last }: Attempt): string[] {
  const how = `${outcome}${exitCode ? ` (exit ${exitCode})` : ""}${times > 1 ? ` ${times} times, last` : ""}`;
  const shown = output === "" ? [] : output.split("\n").slice(-SHOWN_LINES);
  return [
    `$ ${command}`,
    `  ${how} ${ago(last.lastAt)} in ${last.machineName}${cwd ? `:${cwd}` : ""}${reason ? `: ${reason}` : ""}`,
    ...(last.commandId === null ? ["  reported from inside the machine"] : []),
    ...(why ? [`  why: ${why}`] : []),
    ...shown.map((line) => `  | ${line}`),
  ];
}
