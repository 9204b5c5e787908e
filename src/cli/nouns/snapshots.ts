import type { Change, Snapshot } from "@berth/sdk";
import type { Command } from "commander";
import { formatSize } from "../../contract/units.ts";
import { printableLines } from "../../lib/printable.ts";
import { connect } from "../client.ts";
import { eachOf } from "../failure.ts";
import { addItem, addPair, examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago, labelsCell, until } from "../text/cells.ts";
import { summaryOf } from "../text/effects.ts";
import { noteFallBack } from "../text/fall-back.ts";
import { drawLineage } from "../text/lineage.ts";
import { note, print, printJson, progress, write } from "../text/print.ts";
import { printListing } from "../text/table.ts";

export const MARKS: Record<Change["change"], string> = { added: "A", changed: "C", deleted: "D" };

export function registerSnapshots(program: Command): void {
  program
    .command("snapshot")
    .description("save a machine's disk as it is now, and print the snapshot's id")
    .argument("<machine>")
    .argument("[name]", "a named snapshot never expires, and outlives its machine")
    .option("--label <K=V>", "set a label (repeatable)", addPair)
    .option("--live", "with memory and running processes")
    .option(...JSON_FLAG)
    .action(take);

  program
    .command("snapshots")
    .description("list snapshots, or delete some with `snapshots rm`")
    .usage("[options] [machine]")
    .argument("[machine]")
    .option("--label <K=V>", "only those with this label (repeatable)", addItem)
    .option(...JSON_FLAG)
    .action(list)
    .command("rm")
    .description("delete snapshots; whatever was made from them is unharmed")
    .argument("<snapshot...>", "ids, or MACHINE@NAME")
    .action((references: string[]) => {
      const { snapshots } = connect();
      return eachOf([...new Set(references)], async (snapshot) => {
        await snapshots.delete(snapshot);
        progress(`Deleted ${snapshot}`);
      });
    });

  program
    .command("rollback")
    .description("put a machine's disk back to a snapshot")
    .argument("<machine>")
    .argument("<snapshot>", "an id, a name among this machine's snapshots, or MACHINE@NAME")
    .option("--no-snapshot", "do not snapshot the present first, so this cannot be undone")
    .option(...JSON_FLAG)
    .action(rollback);

  program
    .command("diff")
    .description("list the paths that were added (A), changed (C) or deleted (D)")
    .argument("<machine>")
    .argument("[from]", "a snapshot (default: the latest, or the image if there is none)")
    .argument("[to]", "a snapshot (default: now)")
    .option("--path <path>", "only this path and what is under it")
    .option("--patch", "print unified diffs of text files")
    .option("--all", "also what every boot writes, and each file of Docker's")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth diff dev", "berth diff dev before after --path /root/app --patch"))
    .action(diff);

  program
    .command("tree")
    .description("draw how snapshots (○) and machines (●) descend from one another")
    .argument("[machine]", "only this machine's family")
    .option(...JSON_FLAG)
    .action(async (machine: string | undefined, { json }: JsonFlag) => {
      const lineage = await connect().snapshots.lineage({ machine });
      await (json ? printJson(lineage) : print(drawLineage(lineage)));
    });
}

type TakeFlags = JsonFlag & { label?: Record<string, string>; live?: boolean };

async function take(machine: string, name: string | undefined, { label, live, json }: TakeFlags) {
  const snapshot = await connect().machines.ref(machine).snapshot({ name, labels: label, live });
  await (json ? printJson(snapshot) : print(snapshot.id));
}

async function list(machine: string | undefined, flags: JsonFlag & { label?: string[] }) {
  const snapshots = await connect().snapshots.list({ machine, labels: flags.label }).toArray();
  await printListing(snapshots, flags, {
    columns: {
      ID: (snapshot) => snapshot.id,
      MACHINE: (snapshot) => snapshot.machineName,
      NAME: (snapshot) => snapshot.name,
      CAUSE: ({ cause, live }) => (live ? `${cause} (live)` : cause),
      WRITTEN: ({ bytes }) => (bytes === null ? null : formatSize(bytes)),
      ...(snapshots.some(({ upload }) => upload) && {
        UPLOAD: ({ upload }: Snapshot) => (upload?.error ? "failing" : (upload?.state ?? null)),
      }),
      CREATED: (snapshot) => ago(snapshot.createdAt),
      EXPIRES: (snapshot) => until(snapshot.expiresAt),
      LABELS: (snapshot) => labelsCell(snapshot.labels),
    },
    none: `No snapshots. Take one with: berth snapshot ${machine ?? "MACHINE"}`,
  });
}

async function rollback(machine: string, snapshot: string, flags: JsonFlag & { snapshot: boolean }) {
  const result = await connect().machines.ref(machine).rollback(snapshot, { snapshotFirst: flags.snapshot });
  noteFallBack(result.machine);
  if (flags.json) return printJson(result);
  const { name } = result.machine;
  note(`Rolled ${name} back to ${snapshot}.${result.undo ? ` To undo: berth rollback ${name} ${result.undo.id}` : ""}`);
  if (result.machine.speculative)
    note("Writes that it held since then are rejected, and an undo does not bring them back.");
  const { effects, effectCount } = result;
  if (effectCount === 0) return;
  note(`It cannot undo ${effectCount === 1 ? "this write" : `these ${effectCount} writes`} to other servers:`);
  if (effectCount > effects.length) note(`  (\`berth effects ${name}\` lists the older ones)`);
  for (const effect of effects) note(`  ${summaryOf(effect)}`);
}

type DiffFlags = JsonFlag & { path?: string; patch?: boolean; all?: boolean };

async function diff(machine: string, from: string | undefined, to: string | undefined, flags: DiffFlags) {
  const changes = connect()
    .machines.ref(machine)
    .diff({ from, to, path: flags.path, patch: flags.patch, all: flags.all });
  if (flags.json) return printJson(await changes.toArray());
  for await (const { change, path, patch } of changes) {
    await print(`${MARKS[change]} ${path}`);
    if (!patch) continue;
    // In a pipe or a file it stays exact, so that it can be applied.
    const text = process.stdout.isTTY ? printableLines(patch) : patch;
    await write(process.stdout, text.endsWith("\n") ? text : `${text}\n`);
  }
}
