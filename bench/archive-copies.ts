// Fills a stopped server's home with copies of one archived machine, far sooner than each could be booted and archived.
import { copyFile, readdir } from "node:fs/promises";
import { join } from "node:path";
import { newId } from "../src/core/ids.ts";
import { insertTask } from "../src/core/tasks/rows.ts";
import { record } from "../src/core/timeline/record.ts";
import { indexEvents } from "../src/core/timeline/search.ts";
import { snapshotSubvolume } from "../src/host/storage/btrfs.ts";
import { accountOf, diskPath } from "../src/host/storage/disks.ts";
import { openPool } from "../src/host/storage/pool.ts";
import type { Home } from "../src/lib/home.ts";
import { mapLimited } from "../src/lib/turns.ts";
import { readConfig } from "../src/server/config.ts";
import { fromJson } from "../src/store/json.ts";
import { openStore } from "../src/store/store.ts";

const AT_ONCE = 4;

/** Each has its own subvolume, quota group, list of files, task, meter and events. Returns their ids. */
export async function copyArchived(home: Home, originalId: string, count: number): Promise<string[]> {
  const pool = await openPool({ home, settings: (await readConfig(home)).pool });
  await using store = await openStore(home.database);
  const { db } = store;
  const machines = db.selectFrom("machines").selectAll();
  const { seq: _, ...machine } = await machines.where("id", "=", originalId).executeTakeFirstOrThrow();
  const survey = await db
    .selectFrom("surveys")
    .selectAll()
    .where("machineId", "=", originalId)
    .executeTakeFirstOrThrow();
  const meter = await db.selectFrom("meters").selectAll().where("machineId", "=", originalId).executeTakeFirstOrThrow();
  const account = await db
    .selectFrom("usageAccounts")
    .selectAll()
    .where("id", "=", meter.accountId)
    .executeTakeFirstOrThrow();
  const events = await db
    .selectFrom("events")
    .selectAll()
    .where("machineId", "=", originalId)
    .where("kind", "like", "machine.%")
    .orderBy("seq")
    .execute();
  const lists = (await readdir(home.fileLists)).filter((name) => name.startsWith(machine.diskId));
  const { projectId } = machine;

  async function copy(name: string): Promise<string> {
    const disk = { machineId: newId("machine"), diskId: newId("disk") };
    const { machineId, diskId } = disk;
    const group = await pool.quotas.groupFor(machineId);
    await snapshotSubvolume(diskPath(pool, machine.diskId), diskPath(pool, diskId), { group });
    await pool.quotas.limit(accountOf(pool, disk), fromJson(machine.settings).disk);
    for (const list of lists)
      await copyFile(join(home.fileLists, list), join(home.fileLists, list.replace(machine.diskId, diskId)));

    await db.transaction().execute(async (db) => {
      const taskId = await insertTask(db, projectId);
      await db
        .insertInto("machines")
        .values({ ...machine, id: machineId, name, diskId, taskId })
        .execute();
      await db
        .insertInto("surveys")
        .values({ ...survey, ...disk })
        .execute();
      await db
        .insertInto("usageAccounts")
        .values({ ...account, id: machineId, machineId, machineName: name, taskId })
        .execute();
      // As it is a minute after the archiving, when its last reading has been taken.
      await db
        .insertInto("meters")
        .values({ ...meter, machineId, accountId: machineId, dueAt: null })
        .execute();
      for (const { kind, actor, data } of events)
        await record(db, { projectId, actor }, { kind, machineId, data: fromJson(data) });
    });
    return machineId;
  }

  const names = Array.from({ length: count }, (_, index) => `archived-${index}`);
  const ids = await mapLimited(names, AT_ONCE, copy);
  await indexEvents(db);
  return ids;
}
