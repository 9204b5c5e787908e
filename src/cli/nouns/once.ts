import { constants } from "node:os";
import type { Command } from "commander";
import { exitingAsCommand } from "../failure.ts";
import { examples } from "../flags.ts";
import { type TaskFlag, taskNamed, withTaskFlag } from "../task-flag.ts";
import { note } from "../text/print.ts";

interface Place {
  cwd?: string;
  e?: Record<string, string>;
}

export function registerOnce(program: Command): void {
  withTaskFlag(program.command("once").description("run a program here, unless the task already has under this key"))
    .usage("[options] <key> -- <argv...>")
    .argument("<key>")
    .argument("<argv...>")
    .addHelpText(
      "after",
      "\nA repeat runs nothing. It exits with 0 if the first run did, and with 125 if that failed or is unknown.",
    )
    .addHelpText("after", examples("berth once publish -- npm publish"))
    .action(exitingAsCommand(onceHere));
}

/** Its exit code, as a shell would give it. */
async function runHere([name = "", ...args]: string[], { cwd, e }: Place): Promise<number> {
  const { spawn } = await import("node:child_process");
  return new Promise((resolve) => {
    spawn(name, args, { stdio: "inherit", cwd, env: { ...process.env, ...e } })
      .on("error", (error) => {
        note(`berth: cannot run ${name}: ${error.message}`);
        resolve(127);
      })
      .on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
  });
}

export async function onceHere(key: string, argv: string[], { task, ...place }: TaskFlag & Place): Promise<number> {
  const here: { exitCode?: number } = {};
  try {
    await taskNamed(task).once(key, async () => {
      here.exitCode = await runHere(argv, place);
      if (here.exitCode !== 0) throw new Error(`it exited with ${here.exitCode}`);
    });
  } catch (error) {
    if (!here.exitCode) throw error;
  }
  if (here.exitCode === undefined)
    note(`berth: ${JSON.stringify(key)} is already done in this task, and was not run again`);
  return here.exitCode ?? 0;
}
