import type { Command } from "commander";
import { connect } from "../client.ts";
import { print } from "../text/print.ts";
import { candidatesFor, type Noun } from "./candidates.ts";

const PATIENCE_MS = 1500;

async function namesOf(noun: Noun): Promise<string[]> {
  const options = { signal: AbortSignal.timeout(PATIENCE_MS) };
  const names: string[] = [];
  try {
    const berth = connect();
    const lists = {
      machine: berth.machines,
      image: berth.images,
      environment: berth.environments,
      secret: berth.secrets,
    };
    for await (const { name } of lists[noun].list(options)) names.push(name);
  } catch (error) {
    // A message would land in the middle of the line that is being typed.
    if (process.env.BERTH_DEBUG) throw error;
  }
  return names;
}

/** Prints one candidate a line. */
export async function complete(program: Command, words: string[]): Promise<void> {
  const found = candidatesFor(program, words);
  const all = typeof found === "string" ? await namesOf(found) : found;
  // A shell puts the choice on the line unquoted.
  const fitting = all.filter((word) => word.startsWith(words.at(-1) ?? "") && /^[\w./:@-]+$/.test(word));
  if (fitting.length > 0) await print([...new Set(fitting)]);
}
