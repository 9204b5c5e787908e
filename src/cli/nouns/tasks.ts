import type { Task, TaskState } from "@berth/sdk";
import { type Command, Option } from "commander";
import { connect } from "../client.ts";
import { eachOf, UsageError } from "../failure.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { readJson, taskNamed } from "../task-flag.ts";
import { ago, shortened } from "../text/cells.ts";
import { print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

const TASK = ["[task]", "a task's id, or a machine for its current task (inside a machine: its own)"] as const;

export function registerTasks(program: Command): void {
  const task = program.command("task").description("start, list and end tasks: an agent's memory outside its machine");
  task
    .command("start")
    .description("give a machine a new task, and print the task's id")
    .argument("<machine>")
    .option("--prompt <text>", "what is to be done")
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples('T=$(berth task start dev --prompt "Move the tests to vitest")', "berth create --task $T"),
    )
    .action(async (machine: string, { prompt, json }: JsonFlag & { prompt?: string }) => {
      const started = await connect().machines.ref(machine).task.start({ prompt });
      await (json ? printJson(started) : print(started.id));
    });

  task
    .command("ls")
    .description("list tasks, newest first")
    .addOption(new Option("--state <state>", "only these").choices(["open", "ended"]))
    .option(...JSON_FLAG)
    .action(list);

  task
    .command("show")
    .description("describe a task")
    .argument(...TASK)
    .option(...JSON_FLAG)
    .action(async (reference: string | undefined, { json }: JsonFlag) => {
      const found = await taskNamed(reference).refresh();
      await (json ? printJson(found) : print(describe(found)));
    });

  task
    .command("end")
    .description("mark a task as ended; all that it holds is kept")
    .argument(...TASK)
    .option("--outcome <text>", "how it went")
    .option(...JSON_FLAG)
    .action(async (reference: string | undefined, { outcome, json }: JsonFlag & { outcome?: string }) => {
      const ended = await taskNamed(reference).end({ outcome });
      if (json) await printJson(ended);
      else progress(`Ended ${ended.id}`);
    });

  task
    .command("rm")
    .description("delete tasks that no machine has, with all that they hold")
    .argument("<task...>")
    .action((references: string[]) => eachOf([...new Set(references)], (reference) => taskNamed(reference).delete()));

  task
    .command("keys")
    .description("list what was run once in a task, and how each ended")
    .argument(...TASK)
    .option(...JSON_FLAG)
    .action(listKeys);

  task
    .command("settle")
    .description("say what became of a key whose one run failed, or is unknown")
    .argument("<task>")
    .argument("<key>")
    .addOption(new Option("--done", "its work took effect: do not run it").conflicts("retry"))
    .option("--retry", "run it again when it is next asked for")
    .addOption(new Option("--result <json>", "with --done, what `task.once` is to return").conflicts("retry"))
    .action(async (reference: string, key: string, flags: { done?: boolean; retry?: boolean; result?: string }) => {
      if (!flags.done && !flags.retry) throw new UsageError("say how it is settled", "add --done or --retry");
      const result = flags.result === undefined ? undefined : await readJson(flags.result, "the result");
      await taskNamed(reference).settle(key, flags.done ? "done" : "retry", { result });
    });
}

const namesOf = ({ machines }: Task): string => machines.map(({ name }) => name).join(",");

function describe(task: Task): string[] {
  const { id, state, outcome, prompt, createdAt } = task;
  const fields = {
    Task: id,
    State: state,
    Outcome: outcome,
    Started: ago(createdAt),
    Machines: namesOf(task) || "none",
  };
  return [
    ...Object.entries(fields).flatMap(([name, value]) => (value ? `${`${name}:`.padEnd(10)}${value}` : [])),
    ...(prompt ? ["Prompt:", ...prompt.split(/\r?\n/).map((line) => `  ${line}`)] : []),
  ];
}

async function list(flags: JsonFlag & { state?: TaskState }) {
  await printListing(await connect().tasks.list({ state: flags.state }).toArray(), flags, {
    columns: {
      ID: (task) => task.id,
      STATE: (task) => task.state,
      MACHINES: namesOf,
      STARTED: (task) => ago(task.createdAt),
      PROMPT: (task) => shortened(task.prompt ?? ""),
    },
    none: "No tasks. Every machine has one: berth create",
  });
}

async function listKeys(reference: string | undefined, flags: JsonFlag) {
  await printListing(await taskNamed(reference).keys().toArray(), flags, {
    columns: {
      KEY: (run) => run.key,
      STATE: (run) => run.state,
      MACHINE: (run) => run.machineName,
      COMMAND: (run) => run.commandId,
      STARTED: (run) => ago(run.createdAt),
      REASON: (run) => shortened(run.reason ?? ""),
    },
  });
}
