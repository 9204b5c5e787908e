import type { Lineage, Snapshot, SnapshotQuery } from "../../contract/api/snapshots.ts";
import type { Page } from "../../contract/api/values.ts";
import { hasLabel } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, liveMachines, lookUpMachine, noSuchMachine } from "../machines/rows.ts";
import { readPage } from "../pages.ts";
import { findSnapshot, measured, presentSnapshot, presentSnapshots, snapshotsOf } from "./rows.ts";

export async function getSnapshot(core: Core, caller: Caller, reference: string): Promise<Snapshot> {
  const found = await findSnapshot(core, caller, reference);
  const [row = found] = await measured(core, [found]);
  return presentSnapshot(core, row);
}

export async function listSnapshots(core: Core, caller: Caller, query: SnapshotQuery): Promise<Page<Snapshot>> {
  let matching = snapshotsOf(core.db, caller.projectId).where("cause", "!=", "build");
  const { machine: reference } = query;
  if (reference !== undefined) {
    const machine = await lookUpMachine(core.db, caller.projectId, reference);
    // Named snapshots outlive their machine, and are still found by its name.
    matching = machine
      ? matching.where("machineId", "=", machine.id)
      : matching.where((where) => where.or([where("machineName", "=", reference), where("machineId", "=", reference)]));
    if (!machine && !(await matching.limit(1).executeTakeFirst())) throw noSuchMachine(reference);
  }
  const rows = matching.where((where) => where.and((query.label ?? []).map(hasLabel)));
  const { items, nextCursor } = await readPage(rows, query);
  return { items: await presentSnapshots(core, await measured(core, items)), nextCursor };
}

/** The ids that can be reached from `start` along `links`, in either direction. */
function family(start: string, links: [string, string | null][]): Set<string> {
  const neighbours = new Map<string, string[]>();
  function link(from: string, to: string): void {
    if (!neighbours.has(from)) neighbours.set(from, []);
    neighbours.get(from)?.push(to);
  }
  for (const [a, b] of links) {
    if (b === null) continue;
    link(a, b);
    link(b, a);
  }
  const found = new Set([start]);
  for (const id of found) for (const next of neighbours.get(id) ?? []) found.add(next);
  return found;
}

export async function getLineage(core: Core, caller: Caller, reference?: string): Promise<Lineage> {
  let snapshots = await snapshotsOf(core.db, caller.projectId).where("cause", "!=", "build").orderBy("seq").execute();
  let machines = await liveMachines(core.db)
    .where("projectId", "=", caller.projectId)
    .where("stepKey", "is", null)
    .orderBy("seq")
    .execute();
  if (reference !== undefined) {
    const { id } = await findMachine(core, caller, reference, "read");
    const related = family(id, [
      ...snapshots.flatMap((row): [string, string | null][] => [
        [row.id, row.parentId],
        [row.id, row.machineId],
      ]),
      ...machines.flatMap((row): [string, string | null][] => [
        [row.id, row.snapshotId],
        [row.id, row.forkedFrom],
      ]),
    ]);
    snapshots = snapshots.filter((row) => related.has(row.id));
    machines = machines.filter((row) => related.has(row.id));
  }
  return {
    snapshots: await presentSnapshots(core, await measured(core, snapshots)),
    machines: machines.map(({ id, name, state, snapshotId, forkedFrom }) => ({
      id,
      name,
      state,
      snapshotId,
      forkedFrom,
    })),
  };
}
