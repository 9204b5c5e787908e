// A build under way is a row that its stream keeps renewing. A step's machine lives only while some row asks for it,
// so none outlasts its builds, however they end; and a client that comes back in time finds its step still running.
import { randomUUID } from "node:crypto";
import type { Updateable } from "kysely";
import { BerthError } from "../../contract/errors.ts";
import { repeat } from "../../lib/waiting.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Row, Tables } from "../../store/tables.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { removeUnwantedStepMachines } from "./step-machines.ts";

export interface Build extends AsyncDisposable {
  id: string;
  startedAt: number;
  /** What its repository's ref was found to be, before its stream was cut off. */
  commit: string | null;
  /** Fires when its client leaves, or it is cancelled. */
  signal: AbortSignal;
  /** Throws if the build is over. */
  note(changes?: Updateable<Tables["builds"]>): Promise<void>;
  /** Keeps this step's machine, and from now on its result. */
  comeTo(key: string): Promise<void>;
}

const RENEW_MS = 500;

export async function findBuild(core: Core, caller: Caller, id: string): Promise<Row<"builds">> {
  requireScope(caller, "operate");
  const mine = core.db.selectFrom("builds").selectAll().where("projectId", "=", caller.projectId);
  const row = await mine.where("id", "=", id).executeTakeFirst();
  if (row) return row;
  throw new BerthError("not_found", `there is no build ${JSON.stringify(id.slice(0, 64))} under way`, {
    hint: "it may have ended; `berth env build` carries on from the steps that were finished",
  });
}

async function endBuild(core: Core, which: { id: string; holder?: string }): Promise<void> {
  const row = await core.db
    .deleteFrom("builds")
    .where((where) => where.and(which))
    .returning("currentKey")
    .executeTakeFirst();
  if (row?.currentKey) await removeUnwantedStepMachines(core, row.currentKey);
}

export async function cancelBuild(core: Core, caller: Caller, id: string): Promise<void> {
  await endBuild(core, { id: (await findBuild(core, caller, id)).id });
}

/** Begins a build, or takes over the one that `resume` names. Disposing of it ends it, unless its client has `left`. */
export async function openBuild(
  core: Core,
  { projectId }: Caller,
  options: { resume?: string | undefined; left?: AbortSignal } = {},
): Promise<Build> {
  const holder = randomUUID();
  const lease = () => ({ holder, heldUntil: Date.now() + Math.round(core.settings.buildGrace * 1000) });
  const own = core.db.updateTable("builds").where("projectId", "=", projectId);
  const resumed =
    options.resume && (await own.set(lease()).where("id", "=", options.resume).returningAll().executeTakeFirst());
  const row =
    resumed ||
    (await core.db
      .insertInto("builds")
      .values({ id: newId("build"), projectId, createdAt: Date.now(), stepKeys: toJson([]), ...lease() })
      .returningAll()
      .executeTakeFirstOrThrow());
  const { id } = row;
  const keys = new Set(fromJson(row.stepKeys));
  const cancelled = new AbortController();
  const signal = AbortSignal.any([cancelled.signal, ...(options.left ? [options.left] : [])]);

  async function note(changes: Updateable<Tables["builds"]> = {}): Promise<void> {
    signal.throwIfAborted();
    const mine = own.set({ ...changes, ...lease() }).where((where) => where.and({ id, holder }));
    if ((await mine.executeTakeFirst()).numUpdatedRows > 0) return;
    const hint = "build again to carry on from the steps that were finished";
    cancelled.abort(new BerthError("build_failed", "the build was cancelled", { hint }));
    signal.throwIfAborted();
  }
  const renewal = repeat(RENEW_MS, note, (err) => signal.aborted || core.log.warn({ err }, "cannot renew a build"));

  return {
    id,
    startedAt: row.createdAt,
    commit: row.commit,
    signal,
    note,
    comeTo: (key) => note({ currentKey: key, stepKeys: toJson([...keys.add(key)]), awaited: null }),
    async [Symbol.asyncDispose]() {
      renewal[Symbol.dispose]();
      if (!options.left?.aborted) await endBuild(core, { id, holder });
    },
  };
}

/** At start-up. No client could come back while the server was away, so that time is not held against them. */
export async function awaitBuildClients(core: Core): Promise<void> {
  await core.db
    .updateTable("builds")
    .set({ heldUntil: Date.now() + Math.round(core.settings.buildGrace * 1000) })
    .execute();
}

export async function endAbandonedBuilds(core: Core): Promise<void> {
  await core.db.deleteFrom("builds").where("heldUntil", "<", Date.now()).execute();
  await removeUnwantedStepMachines(core);
}
