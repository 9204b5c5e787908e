import type { Garbage } from "@berth/sdk";
import type { Command } from "commander";
import { formatSize } from "../../contract/units.ts";
import { connect } from "../client.ts";
import { JSON_FLAG, type JsonFlag } from "../flags.ts";
import { print, printJson } from "../text/print.ts";
import { table } from "../text/table.ts";
import { describeObjects, registerObjects } from "./objects.ts";

export function registerStorage(program: Command): void {
  program
    .command("df")
    .description("show where Berth's disk space is, and what can be freed")
    .option(...JSON_FLAG)
    .action(showSpace);

  program
    .command("prune")
    .description("free expired snapshots, unused images and old logs")
    .option("--dry-run", "only list what would go")
    .option("--leftovers", "also delete disks, snapshots and volumes that the database does not know")
    .option(...JSON_FLAG)
    .action(prune);

  registerObjects(program);
}

const MEANINGS = {
  images: "base file systems",
  machines: "what each wrote, on its disk or in snapshots",
  snapshots: "what deleted machines wrote, in snapshots and forks",
  volumes: "named volumes",
  caches: "copies of mounted repositories and buckets, and writes on their way to a bucket",
  overhead: "metadata, the ballast, and deleted data on its way back to the host",
  logs: "commands' output",
  database: "Berth's records",
  tools: "the server's program, and the guest agent",
};

const totalOf = (garbage: Garbage[]) => formatSize(garbage.reduce((sum, item) => sum + item.bytes, 0));

const isLeftover = ({ kind }: Garbage): boolean => kind === "leftover";

function describeLeftovers(leftovers: Garbage[]): string[] {
  if (leftovers.length === 0) return [];
  return [
    `The database does not know ${leftovers.map(({ name }) => name).join(", ")}.`,
    "If it was put back to an earlier time, that is newer work. If not, `berth prune --leftovers` deletes it.",
  ];
}

async function showSpace({ json }: JsonFlag) {
  const report = await connect().storage.report();
  if (json) return printJson(report);
  const { pool, areas, machines, objects } = report;
  const freeable = report.freeable.filter((item) => !isLeftover(item));
  const byMachine = table(machines, {
    MACHINE: (machine) => machine.name,
    PROJECT: (machine) => machine.project,
    USED: (machine) => formatSize(machine.bytes),
    LIMIT: (machine) => formatSize(machine.limit),
  });
  await print([
    `The pool takes ${formatSize(pool.onHost)} of the host's disk, and has ${formatSize(pool.free)} free of its present ${formatSize(pool.size)}.`,
    "",
    ...table(areas, {
      KIND: (area) => area.kind,
      COUNT: (area) => area.count,
      SIZE: (area) => formatSize(area.bytes),
      HOLDS: (area) => MEANINGS[area.kind],
    }),
    ...(machines.length > 0 ? ["", ...byMachine] : []),
    ...(objects ? ["", ...describeObjects(objects)] : []),
    "",
    freeable.length > 0 ? `\`berth prune\` can free about ${totalOf(freeable)}.` : "There is nothing to prune.",
    ...describeLeftovers(report.freeable.filter(isLeftover)),
  ]);
}

async function prune({ json, dryRun, leftovers }: JsonFlag & { dryRun?: boolean; leftovers?: boolean }) {
  const result = await connect().storage.prune({ dryRun, leftovers });
  if (json) return printJson(result);
  const { removed, kept, freed } = result;
  const rows = table(removed, {
    KIND: (item) => item.kind,
    NAME: (item) => item.name,
    SIZE: (item) => formatSize(item.bytes),
  });
  await print([
    ...(removed.length > 0 ? [...rows, ""] : []),
    dryRun
      ? `This would free about ${totalOf(removed)}, and hand back at once what was deleted in the last minute.`
      : `Gave ${formatSize(freed)} back to the host.`,
    ...describeLeftovers(kept),
  ]);
}
