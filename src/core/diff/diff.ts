import type { Change, DiffQuery } from "../../contract/api/diff.ts";
import type { Tree } from "../../host/interface/diff.ts";
import type { ByteStream } from "../../host/interface/guest.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, type MachineRow } from "../machines/rows.ts";
import { needSnapshot } from "../objects/fetch.ts";
import { findSnapshot, markUsed } from "../snapshots/rows.ts";
import { capturePresent } from "./present.ts";

/** Where `from` names a machine's image. No snapshot can be named so. */
const IMAGE = ":image";

const absolute = (path: string): string => (path.startsWith("/") ? path : `/root/${path}`);

async function useSnapshot(core: Core, caller: Caller, reference: string, machine?: MachineRow): Promise<Tree> {
  const { id, imageDigest } = await findSnapshot(core, caller, reference, { machine });
  await markUsed(core.db, id);
  await needSnapshot(core, id);
  return { snapshotId: id, imageDigest };
}

/** The nearest snapshot that both are, or descend from. It climbs both lines in turn, so near ones meet soon. */
async function commonAncestor(core: Core, one: string | null, other: string | null): Promise<string | null> {
  const seen = new Set<string>();
  const queue = [one, other];
  for (const id of queue) {
    if (id === null) continue;
    if (seen.has(id)) return id;
    seen.add(id);
    const row = await core.db.selectFrom("snapshots").select("parentId").where("id", "=", id).executeTakeFirst();
    queue.push(row?.parentId ?? null);
  }
  return null;
}

/** A wrong request fails here. The work begins when the result is read, so one that is never read holds nothing. */
export async function diffMachine(
  core: Core,
  caller: Caller,
  reference: string,
  query: DiffQuery,
  signal?: AbortSignal,
): Promise<AsyncIterable<Change>> {
  const machine = await findMachine(core, caller, reference, "read");
  const treeOf = async (name: string): Promise<Tree> =>
    name === IMAGE ? { imageDigest: machine.imageDigest, snapshotId: null } : useSnapshot(core, caller, name, machine);
  const from = await treeOf(query.from ?? machine.snapshotId ?? IMAGE);
  const given = query.to === undefined ? undefined : await treeOf(query.to);
  const options = { from, path: absolute(query.path ?? "/"), patch: query.patch, all: query.all };

  async function* changes(): AsyncGenerator<Change> {
    if (given) {
      const ancestorId = await commonAncestor(core, from.snapshotId, given.snapshotId);
      return yield* core.host.diff.compare({ ...options, to: given, ancestorId }, signal);
    }
    await using now = await capturePresent(core, machine);
    const to = { imageDigest: now.machine.imageDigest, snapshotId: now.snapshotId };
    const ancestorId = await commonAncestor(core, from.snapshotId, now.machine.snapshotId);
    yield* core.host.diff.compare({ ...options, to, ancestorId }, signal);
  }
  return changes();
}

export async function readSnapshotFile(
  core: Core,
  caller: Caller,
  reference: string,
  path: string,
  signal?: AbortSignal,
): Promise<ByteStream> {
  requireScope(caller, "read");
  return core.host.diff.readFile(await useSnapshot(core, caller, reference), absolute(path), signal);
}
