import type { Machine, MachineRef, MachineState } from "@berth/sdk";
import type { Command } from "commander";
import { formatSize } from "../../contract/units.ts";
import { connect } from "../client.ts";
import { eachOf, isCode, UsageError } from "../failure.ts";
import { addItem, examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import {
  type CreateFlags,
  changesFrom,
  newMachineFrom,
  type UpdateFlags,
  withCreateFlags,
  withUpdateFlags,
} from "../machine-flags.ts";
import { ago, labelsCell, until } from "../text/cells.ts";
import { noteFallBack } from "../text/fall-back.ts";
import { note, print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

export function registerMachines(program: Command): void {
  withCreateFlags(program.command("create").description("create a machine, and print its name"))
    .argument("[name]", "also its hostname; made up if left out")
    .option("--if-missing", "if a machine has this name, leave it as it is and succeed")
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples(
        "berth create dev --cpus 2 --memory 4G --sleep-after 10m",
        "berth create --from dev@ready --ttl 1h --label job=tests",
      ),
    )
    .action(create);

  program
    .command("ls")
    .description("list machines")
    .option("--label <K=V>", "only those with this label; a bare K matches any value (repeatable)", addItem)
    .option("--state <state>", "only those running, asleep, archived or failed")
    .option("-q, --quiet", "print only their names")
    .option(...JSON_FLAG)
    .action(list);

  program
    .command("inspect")
    .description("print all of a machine's fields, as JSON")
    .argument("<machine>")
    .option("--json", "the same")
    .action(async (machine: string) => printJson(await connect().machines.get(machine)));

  withUpdateFlags(program.command("update").description("change a machine's settings in place"))
    .argument("<machine>")
    .option(...JSON_FLAG)
    .addHelpText("after", "\nThe duration `never` lifts one.")
    .addHelpText("after", examples("berth update dev --memory 8G --disk 50G", "berth update dev --ttl never"))
    .action(update);

  program
    .command("rm")
    .description("delete machines, with their disks and unnamed snapshots")
    .argument("[machine...]")
    .option("--label <K=V>", "delete all that have this label (repeat it to require several)", addItem)
    .option("-f, --force", "succeed if a machine does not exist")
    .action(remove);

  const transition = (name: string, summary: string, act: (machine: MachineRef, live?: boolean) => Promise<Machine>) =>
    program
      .command(name)
      .description(summary)
      .argument("<machine>")
      .option(...JSON_FLAG)
      .action(async (reference: string, flags: JsonFlag & { live?: boolean }) => {
        const machine = await act(connect().machines.ref(reference), flags.live);
        noteFallBack(machine);
        if (flags.json) await printJson(machine);
        else progress(`${machine.name} is ${machine.state}`);
      });
  transition("sleep", "freeze a machine, keeping its memory", (machine) => machine.sleep());
  transition("archive", "shut a machine down, keeping its disk", (machine, live) => machine.archive({ live })).option(
    "--live",
    "keep its memory and running processes too",
  );
  transition("resume", "wake or start a machine", (machine) => machine.resume());
  transition("restart", "shut a machine down and start it again", (machine) => machine.restart());
}

async function create(name: string | undefined, flags: CreateFlags & JsonFlag & { ifMissing?: boolean }) {
  if (flags.ifMissing && name === undefined) {
    throw new UsageError("--if-missing needs a name to look for", "berth create NAME --if-missing");
  }
  const { machines } = connect();
  const settings = newMachineFrom(flags);
  const { machine, created } =
    flags.ifMissing && name !== undefined
      ? await machines.getOrCreate({ ...settings, name })
      : { machine: await machines.create({ ...settings, name }), created: true };
  if (created) noteFallBack(machine);
  if (flags.json) return printJson({ ...machine, created });
  await print(machine.name);
  progress(`${created ? "Created" : "It exists already"}. Enter it with: berth shell ${machine.name}`);
}

async function list(flags: JsonFlag & { label?: string[]; state?: MachineState; quiet?: boolean }) {
  const machines = await connect().machines.list({ labels: flags.label, state: flags.state }).toArray();
  if (flags.quiet && !flags.json) return print(machines.map((machine) => machine.name));
  await printListing(machines, flags, {
    columns: {
      NAME: (machine) => machine.name,
      ID: (machine) => machine.id,
      STATE: ({ state, live, speculative }) => state + (live ? " (live)" : "") + (speculative ? " (speculative)" : ""),
      ...(machines.some(({ host }) => host) && { HOST: (machine: Machine) => machine.host }),
      CPUS: (machine) => machine.cpus,
      MEMORY: (machine) => formatSize(machine.memory),
      DISK: (machine) => formatSize(machine.disk),
      CREATED: (machine) => ago(machine.createdAt),
      EXPIRES: (machine) => until(machine.expiresAt),
      LABELS: (machine) => labelsCell(machine.labels),
    },
    none: flags.label || flags.state ? "No machine matches." : "No machines yet. Make one with: berth create dev",
  });
  if (flags.json) return;
  for (const { name, state, reason } of machines) if (state === "failed") note(`${name} failed: ${reason}`);
}

async function update(reference: string, flags: UpdateFlags & JsonFlag) {
  const changes = changesFrom(flags);
  if (Object.values(changes).every((value) => value === undefined)) {
    throw new UsageError("there is nothing to change", "`berth update --help` lists the settings");
  }
  const machine = await connect().machines.ref(reference).update(changes);
  if (flags.json) await printJson(machine);
  else progress(`Updated ${machine.name}`);
}

async function remove(names: string[], flags: { label?: string[]; force?: boolean }) {
  if (names.length > 0 === (flags.label !== undefined)) {
    throw new UsageError("name the machines to delete, or give --label, but not both", "berth rm dev");
  }
  const { machines } = connect();
  const doomed = flags.label
    ? await machines.list({ labels: flags.label }).toArray()
    : [...new Set(names)].map((name) => ({ id: name, name }));
  if (doomed.length === 0) progress("No machine matches.");
  await eachOf(doomed, async ({ id, name }) => {
    try {
      await machines.ref(id).delete();
      progress(`Deleted ${name}`);
    } catch (error) {
      // One that was listed a moment ago has expired, or somebody else deleted it.
      if (!((flags.force || flags.label) && isCode(error, "not_found"))) throw error;
    }
  });
}
