// E2B's snapshots outlive their sandbox, and their names hold for a whole project, where the newest of a name counts.
// So each is a named snapshot, with a label that holds the name that the client gave.
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { BerthError, unlessGone } from "../../contract/errors.ts";
import { TIERS } from "../../contract/tiers.ts";
import { fromJson } from "../../store/json.ts";
import { hasLabel } from "../../store/store.ts";
import { type Caller, idFor, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { cursorOf, mapPage, toPage } from "../pages.ts";
import { deleteSnapshot } from "../snapshots/delete.ts";
import { snapshotsOf } from "../snapshots/rows.ts";
import { createSnapshot } from "../snapshots/take.ts";
import { findSandbox, type SandboxRow } from "./rows.ts";

const LABEL = "e2b.snapshot";

export interface SandboxSnapshot {
  id: string;
  name: string | undefined;
  memory: boolean;
}

/** These tags all mean the newest. Any other is part of the name. */
export const withoutTag = (reference: string): string => reference.replace(/(?<=.):(default|latest|disk-only)$/, "");

export function canCopyMemory(row: SandboxRow): boolean {
  return (
    TIERS[row.isolation].live &&
    row.mounts === null &&
    (row.state === "running" || row.state === "asleep" || row.savedState !== null)
  );
}

/** The newest first. */
export function snapshotsCalled(core: Core, caller: Caller, reference?: string) {
  const all = snapshotsOf(core.db, caller.projectId).where(hasLabel(LABEL)).orderBy("seq", "desc");
  if (reference === undefined) return all;
  const name = withoutTag(reference);
  return all.where((where) => where.or([where("id", "=", name), hasLabel(`${LABEL}=${name}`)]));
}

export async function snapshotSandbox(
  core: Core,
  caller: Caller,
  id: string,
  input: { name?: string | undefined; memory: boolean },
): Promise<SandboxSnapshot> {
  const row = await findSandbox(core, caller, id, "operate");
  const name = input.name && withoutTag(input.name);
  const snapshot = await createSnapshot(core, caller, id, {
    name: `e2b-${idFor(caller, "snapshot", "name").slice(-10)}`,
    labels: { [LABEL]: name ?? "" },
    live: input.memory && canCopyMemory(row),
  });
  return { id: snapshot.id, name, memory: snapshot.live };
}

export async function listSandboxSnapshots(
  core: Core,
  caller: Caller,
  query: PageQuery & { machineId?: string | undefined; name?: string | undefined },
): Promise<Page<SandboxSnapshot>> {
  const { machineId } = query;
  const rows = await snapshotsCalled(core, caller, query.name || undefined)
    .where((where) => where.and(machineId ? { machineId } : {}))
    .where("seq", "<", cursorOf(query) ?? Number.MAX_SAFE_INTEGER)
    .limit(query.limit + 1)
    .execute();
  return mapPage(toPage(rows, query), (row) => ({
    id: row.id,
    name: fromJson(row.labels)[LABEL] || undefined,
    memory: row.savedState !== null,
  }));
}

/** A name stands for every snapshot that has it. */
export async function deleteSandboxSnapshots(core: Core, caller: Caller, reference: string): Promise<void> {
  requireScope(caller, "operate");
  const rows = await snapshotsCalled(core, caller, reference).execute();
  if (rows.length === 0) {
    throw new BerthError("not_found", `no sandbox was saved as ${JSON.stringify(reference)}`, {
      hint: "other templates are deleted with `berth snapshots rm`, `berth env rm` and `berth image rm`",
    });
  }
  for (const { id } of rows) await unlessGone(deleteSnapshot(core, caller, id));
}
