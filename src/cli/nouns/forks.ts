import { ForkError, type Machine } from "@berth/sdk";
import type { Command } from "commander";
import { connect } from "../client.ts";
import { interruptible, UsageError } from "../failure.ts";
import { addPair, durationOrNever, examples, JSON_FLAG, type JsonFlag, number } from "../flags.ts";
import { noteFallBack } from "../text/fall-back.ts";
import { note, pour, print, printJson, progress } from "../text/print.ts";

interface ForkFlags extends JsonFlag {
  count?: number;
  label?: Record<string, string>;
  ttl?: string;
  newTask?: boolean;
  live?: boolean;
  speculative?: boolean;
}

export function registerForks(program: Command): void {
  program
    .command("fork")
    .description("make independent copies of a machine, and print their names")
    .argument("<machine>")
    .argument("[name]", "with --count, the forks are NAME-1, NAME-2 and so on")
    .option("-n, --count <n>", "how many (default: 1)", number)
    .option("--new-task", "give each a task of its own, in place of sharing the parent's")
    .option("--label <K=V>", "add a label to the parent's (repeatable)", addPair)
    .option("--ttl <duration>", "delete them this long from now, or `never` (default: when the parent expires)")
    .option("--speculative", "hold their writes to other servers until `berth keep` picks one of them")
    .option("--live", "with memory and running processes")
    .option("--json", "print the forks as a JSON array")
    .addHelpText("after", examples("berth fork dev try --count 3 --label job=fix", "berth rm --label job=fix"))
    .action(fork);

  program
    .command("export")
    .description("save a machine and its image as one file")
    .argument("<machine>")
    .argument("<file>", "it appears only once it is whole; - for stdout")
    .action(exportMachine);

  program
    .command("import")
    .description("make a machine from an exported file, and print its name")
    .argument("<file>", "- for stdin")
    .argument("[name]", "default: the name that it had")
    .option(...JSON_FLAG)
    .action(async (file: string, name: string | undefined, { json }: JsonFlag) => {
      progress(`Importing ${file}...`);
      const machine = await connect().machines.import(file === "-" ? process.stdin : file, { name });
      await (json ? printJson(machine) : print(machine.name));
    });
}

async function fork(
  machine: string,
  name: string | undefined,
  { count, newTask, label, ttl, speculative, live, json }: ForkFlags,
) {
  function show(forks: Machine[]): Promise<void> {
    forks.forEach(noteFallBack);
    return json ? printJson(forks) : print(forks.map((made) => made.name));
  }
  try {
    await show(
      await connect()
        .machines.ref(machine)
        .fork({ name, count, newTask, labels: label, ttl: durationOrNever(ttl), speculative, live }),
    );
  } catch (error) {
    if (error instanceof ForkError) {
      await show(error.forks);
      for (const failure of error.failures) note(`berth: ${failure.name}: ${failure.error.message}`);
    }
    throw error;
  }
}

async function exportMachine(reference: string, file: string) {
  if (file === "-" && process.stdout.isTTY) {
    throw new UsageError("an export is not text, and stdout is a terminal", "name a file, or redirect stdout");
  }
  const machine = connect().machines.ref(reference);
  if (file === "-") return pour(machine.exportStream());
  progress(`Exporting ${reference}...`);
  await interruptible((signal) => machine.export(file, { signal }));
  progress(`Wrote ${file}. Bring it back with: berth import ${file}`);
}
