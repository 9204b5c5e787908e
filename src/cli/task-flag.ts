import type { TaskRef } from "@berth/sdk";
import { type Command, Option } from "commander";
import { connect } from "./client.ts";
import { UsageError } from "./failure.ts";

export interface TaskFlag {
  task?: string;
}

export function withTaskFlag(command: Command): Command {
  const meaning = "a task's id, or a machine for its current task (inside a machine: its own)";
  return command.addOption(new Option("--task <task>", meaning).env("BERTH_TASK"));
}

export function taskNamed(reference = process.env.BERTH_TASK): TaskRef {
  if (reference) return connect().tasks.ref(reference);
  throw new UsageError("no task is named", "give a task's id or a machine's name; `berth task ls` lists them");
}

/** JSON from an argument, or from stdin for `-`. */
export async function readJson(given: string, what: string): Promise<unknown> {
  const { text } = await import("node:stream/consumers");
  const source = given === "-" ? await text(process.stdin) : given;
  try {
    return JSON.parse(source);
  } catch (error) {
    const cause = source.trim() === "" ? "it is empty" : (error as Error).message;
    throw new UsageError(`${what} is not JSON: ${cause}`, `write it as '{"step": 2}', or text as '"some text"'`);
  }
}
