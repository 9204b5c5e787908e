import type { StorageReport } from "../../contract/api/storage.ts";
import { unless } from "../../lib/system-errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import { fromJson } from "../../store/json.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { unlessAway } from "../hosts/away.ts";
import { diskOf } from "../machines/rows.ts";
import { reportObjects } from "../objects/report.ts";
import { volumeAreas } from "../volumes/space.ts";
import { findGarbage, presentGarbage } from "./prune.ts";

const total = (items: { bytes: number }[]): number => items.reduce((sum, item) => sum + item.bytes, 0);

/** Data is counted once, for the machine that wrote it, for as long as its disk, a snapshot or a fork holds it. */
export async function reportStorage(core: Core, caller: Caller): Promise<StorageReport> {
  requireOperator(caller, "read");
  const { storage, images: imageStore, commands } = core.host;
  const { size, free, onHost } = await storage.space();
  const { used, heldForDeleted, tools, ballast } = await storage.breakdown();
  const rows = await core.db
    .selectFrom("machines")
    .innerJoin("projects", "projects.id", "projectId")
    .selectAll("machines")
    .select("projects.name as project")
    .where("desired", "!=", "deleted")
    .execute();
  const machines = await mapLimited(rows, 8, async (row) => ({
    id: row.id,
    name: row.name,
    project: row.project,
    bytes: (await unlessAway(unless("ENOENT", storage.diskUsage(diskOf(row))))) ?? 0,
    limit: fromJson(row.settings).disk,
  }));
  const images = [...new Map((await imageStore.list()).map((image) => [image.digest, image])).values()];
  const logs = await commands.listLogs();
  const { snapshots } = await storage.list();

  const inPool: StorageReport["areas"] = [
    { kind: "images", count: images.length, bytes: total(images) },
    { kind: "machines", count: machines.length, bytes: total(machines) },
    { kind: "snapshots", count: snapshots.length, bytes: heldForDeleted },
    ...(await volumeAreas(core)),
  ];
  return {
    pool: { size, used, free, onHost },
    areas: [
      ...inPool,
      { kind: "overhead", count: 1, bytes: Math.max(0, onHost - total(inPool)) + ballast },
      { kind: "logs", count: logs.length, bytes: total(logs) + (await core.host.observer.bytes()) },
      { kind: "database", count: 1, bytes: await core.store.bytes() },
      { kind: "tools", count: tools.count, bytes: tools.bytes },
    ],
    machines: machines.sort((a, b) => b.bytes - a.bytes),
    objects: await reportObjects(core),
    freeable: (await findGarbage(core)).map(presentGarbage),
  };
}
