// Sets room aside for a machine, in one transaction.
import { sql } from "kysely";
import type { Isolation, MachineSettings } from "../../contract/api/machines.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Arrival } from "../../host/interface/exports.ts";
import { databaseNow } from "../../store/dialect.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { StoredMount } from "../../store/tables/volumes.ts";
import { type Core, inBackground } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { type Candidate, chooseHost, objection, type Wish } from "./choose.ts";
import { type FleetCore, type HostRow, inFleet } from "./fleet.ts";
import { chooseWithVolumes, locateVolumes } from "./volumes.ts";
import { allHosts, answers, factsOf, hasImage, holdersOf, noteStay, requireSite } from "./where.ts";

/** A claim whose server has died holds its room for this long. */
const CLAIM_MS = 10 * 60_000;
const NAMED = 5;
const STRANDED = "it lacks the machine's data or image, and there is no object storage to fetch them through";

export interface Need {
  id: string;
  isolation: Isolation;
  settings: Pick<MachineSettings, "cpus" | "memory">;
  imageDigest: string;
  starts: boolean;
  /** The snapshot that it starts from. */
  snapshotId?: string | undefined;
  /** The host that has its disk. */
  diskOn?: string | undefined;
  /** This host or none. It may be one that takes no new machines, if it has the disk. */
  only?: string | undefined;
  except?: string | undefined;
  /** Of a machine that has no row yet. */
  mounts?: StoredMount[] | undefined;
}

export interface Claim extends Disposable {
  host: string;
}

export const needOf = (row: MachineRow, starts: boolean): Need => ({
  id: row.id,
  isolation: row.isolation,
  settings: fromJson(row.settings),
  imageDigest: row.imageDigest,
  starts,
});

export function stateOf(core: FleetCore, row: HostRow): "ready" | "unhealthy" | "unreachable" | "lost" {
  if (row.lostAt !== null) return "lost";
  if (!answers(core, row) || row.leaseLeft <= 0 || !row.facts) return "unreachable";
  return row.healthy ? "ready" : "unhealthy";
}

/** The memory that each host has promised, to machines other than this one. */
export async function promisedByHost(
  db: Database,
  { id: except = "", only }: Partial<Need> = {},
): Promise<Map<string, number>> {
  const claims = db.selectFrom("claims").where("until", ">", databaseNow(db)).where("machineId", "!=", except);
  const started = db
    .selectFrom("machines")
    .select(["host", sql<number>`cast(json_extract(settings, '$.memory') as bigint)`.as("memory")])
    .where("desired", "in", ["running", "asleep"])
    .where("state", "not in", ["archived", "failed"])
    .where("id", "!=", except)
    .$if(only !== undefined, (all) => all.where("host", "=", only ?? ""))
    .where("id", "not in", claims.select("machineId").whereRef("claims.host", "=", sql.ref("machines.host")));
  const rows = await db
    .selectFrom(started.unionAll(claims.select(["host", "memory"])).as("promises"))
    .select(({ fn }) => ["host", fn.sum<number>("memory").as("memory")])
    .groupBy("host")
    .execute();
  return new Map(rows.map(({ host, memory }) => [host ?? "", memory]));
}

function whyClosed(core: FleetCore, row: HostRow, need: Need): string | undefined {
  const state = stateOf(core, row);
  if (state === "lost" || state === "unreachable") return `it is ${state}`;
  if (row.name === need.only && row.name === need.diskOn) return undefined;
  if (row.draining) return "it is being drained";
  return state === "ready" ? undefined : `it is ${state}`;
}

function noRoom(hosts: Candidate[], wish: Wish, only: string | undefined): BerthError {
  const reasons = hosts.slice(0, NAMED).map((host) => `on ${host.name}, ${objection(host, wish)}`);
  const why = reasons.join("; ") + (hosts.length > NAMED ? `; and so on ${hosts.length - NAMED} more` : "");
  const what = only ? `host "${only}" cannot take the machine` : "no host can take the machine";
  return new BerthError("no_capacity", `${what}: ${why || "there is no other"}`, {
    hint: "try again later, ask for less memory, or archive or delete a machine; `berth hosts` shows the room on each",
  });
}

async function choose(core: FleetCore, db: Database, need: Need): Promise<string> {
  const rows = await allHosts(db);
  const promised = await promisedByHost(db, need);
  const holders = need.snapshotId ? (await holdersOf(db, need.snapshotId)).map(({ name }) => name) : undefined;
  const hosts = rows
    .filter(({ name }) => name !== need.except && name === (need.only ?? name))
    .map((row) => ({
      name: row.name,
      closed: whyClosed(core, row, need),
      capacity: factsOf(row)?.capacity ?? { cpus: 0, memory: 0, memoryAvailable: 0, diskRoom: 0, tiers: [] },
      promised: promised.get(row.name) ?? 0,
      hasData: need.diskOn ? row.name === need.diskOn : (holders?.includes(row.name) ?? true),
      hasImage: hasImage(row, need.imageDigest),
    }));
  const wish = {
    isolation: need.isolation,
    cpus: need.settings.cpus,
    memory: need.settings.memory,
    starts: need.starts,
    hasDisk: need.diskOn !== undefined,
    stranded: core.settings.objects.url ? undefined : STRANDED,
    overcommit: core.settings.overcommit,
  };
  const chosen = chooseHost(hosts, wish);
  if (!chosen) throw noRoom(hosts, wish, need.only);
  return chosen.name;
}

/** Hold the claim until the machine's row says that it runs there. `also` joins the transaction. */
export async function claimRoom(
  core: FleetCore,
  need: Need,
  also?: (db: Database, host: string) => Promise<void>,
): Promise<Claim> {
  await locateVolumes(core, need);
  const host = await core.db.transaction().execute(async (db) => {
    const host = await chooseWithVolumes(db, need, (only) => choose(core, db, { ...need, only }));
    const memory = need.starts ? need.settings.memory : 0;
    const claim = { host, memory, until: sql<number>`${databaseNow(db)} + ${CLAIM_MS}` };
    await db
      .insertInto("claims")
      .values({ machineId: need.id, ...claim })
      .onConflict((conflict) => conflict.column("machineId").doUpdateSet(claim))
      .execute();
    await also?.(db, host);
    return host;
  });
  core.fleet.claimed.add(need.id);
  return {
    host,
    [Symbol.dispose]() {
      core.fleet.claimed.delete(need.id);
      inBackground(core, "release a claim", core.db.deleteFrom("claims").where("machineId", "=", need.id).execute());
    },
  };
}

/** Gives a machine that has no row yet its host. On one host there is nothing to do. */
export async function placeNew(core: Core, need: Need, { hasDisk = false } = {}): Promise<Claim | undefined> {
  if (!inFleet(core)) return undefined;
  const only = hasDisk ? (await requireSite(core.db, { machineId: need.id })).name : undefined;
  return claimRoom(core, { ...need, only, diskOn: only }, (db, host) => noteStay(db, { id: need.id }, host));
}

/** A machine that is imported belongs to the host that is reading its file. */
export async function placeImport(core: Core, arrival: Arrival, id: string): Promise<void> {
  const host = core.fleet?.arrivals.get(arrival);
  if (host) await noteStay(core.db, { id }, host);
}

export async function admitWhereItIs<T>(
  core: FleetCore,
  { id, wanted }: { id: string; wanted: number },
  claim: () => Promise<T>,
): Promise<T> {
  if (core.fleet.claimed.has(id)) return claim();
  const row = await core.db.selectFrom("machines").selectAll().where("id", "=", id).executeTakeFirstOrThrow();
  const { name } = await requireSite(core.db, { machineId: id });
  const need = { ...needOf(row, true), settings: { cpus: 0, memory: wanted } };
  using _room = await claimRoom(core, { ...need, only: name, diskOn: name });
  return await claim();
}
