// Which host has what. The database is asked each time, since another server may just have moved it.
import { sql } from "kysely";
import { BerthError } from "../../contract/errors.ts";
import type { BootRef } from "../../host/interface/machines.ts";
import { databaseNow } from "../../store/dialect.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { HostFacts } from "../../store/tables/hosts.ts";
import { HostAwayError } from "./away.ts";
import type { FleetCore, HostLink, HostRow } from "./fleet.ts";

/** A host as the database has it now. `epoch` is null if it was forgotten. */
export interface Site {
  name: string;
  epoch: number | null;
  lostAt: number | null;
}

const SITE = ["hosts.epoch", "hosts.lostAt"] as const;

export const isLost = (site: Site): boolean => site.epoch === null || site.lostAt !== null;

export const factsOf = ({ facts }: Pick<HostRow, "facts">): HostFacts | undefined =>
  facts ? fromJson(facts) : undefined;

export const hasImage = (row: Pick<HostRow, "facts">, digest: string): boolean =>
  factsOf(row)?.images.some((image) => image.digest === digest) ?? false;

const hosts = (db: Database) =>
  db
    .selectFrom("hosts")
    .selectAll()
    .select(sql<number>`"leaseUntil" - ${databaseNow(db)}`.as("leaseLeft"));

export const allHosts = (db: Database): Promise<HostRow[]> => hosts(db).orderBy("name").execute();

export const lookUpHost = (db: Database, name: string): Promise<HostRow | undefined> =>
  hosts(db).where("name", "=", name).executeTakeFirst();

export const siteNamed = async (db: Database, name: string): Promise<Site> =>
  (await lookUpHost(db, name)) ?? { name, epoch: null, lostAt: null };

export function linkTo(core: FleetCore, site: Site): HostLink {
  const link = isLost(site) ? undefined : core.fleet.hosts.get(site.name)?.link;
  if (!link) throw new HostAwayError(site.name, isLost(site));
  return link;
}

export const answers = (core: FleetCore, site: Site): boolean =>
  !isLost(site) && (core.fleet.hosts.get(site.name)?.link.connected() ?? false);

/** The hosts that can be asked just now. */
export function hostsAtHand(core: FleetCore): { row: HostRow; link: HostLink }[] {
  return [...core.fleet.hosts.values()].filter(({ row }) => answers(core, row));
}

/** Without a generation, where the machine is now. Undefined if it was never placed. */
export function siteOfMachine(
  db: Database,
  { machineId, generation = Number.MAX_SAFE_INTEGER }: Pick<BootRef, "machineId"> & Partial<BootRef>,
): Promise<Site | undefined> {
  return db
    .selectFrom("stays")
    .leftJoin("hosts", "hosts.name", "stays.host")
    .select(["stays.host as name", ...SITE])
    .where("machineId", "=", machineId)
    .where("fromGeneration", "<=", generation)
    .orderBy("fromGeneration", "desc")
    .limit(1)
    .executeTakeFirst();
}

export async function requireSite(db: Database, boot: Parameters<typeof siteOfMachine>[1]): Promise<Site> {
  const site = await siteOfMachine(db, boot);
  if (site) return site;
  throw new BerthError("unavailable", `no host of the fleet has the disk of machine ${boot.machineId}`, {
    hint: "start `berth host` on the home that has it; `berth hosts` lists those that have joined",
  });
}

export async function siteOfLog(db: Database, commandId: string): Promise<Site | undefined> {
  const command = db.selectFrom("commands").select(["machineId", "generation"]).where("id", "=", commandId);
  const boot = await command.executeTakeFirst();
  return boot && siteOfMachine(db, boot);
}

/** The hosts that have a disk or a snapshot, the one on which it was made first. */
export function holdersOf(db: Database, id: string): Promise<(Site & { fetched: number })[]> {
  return db
    .selectFrom("holdings")
    .leftJoin("hosts", "hosts.name", "holdings.host")
    .select(["holdings.host as name", "fetched", ...SITE])
    .where("id", "=", id)
    .where("fate", "=", "keep")
    .orderBy("fetched")
    .orderBy("holdings.host")
    .execute();
}

/** One that answers, if there is one. */
export async function holderOf(core: FleetCore, id: string): Promise<Site | undefined> {
  const holders = await holdersOf(core.db, id);
  return holders.find((site) => answers(core, site)) ?? holders[0];
}

/** From its next boot on, the machine is on this host. Before its row exists, give no generation. */
export async function noteStay(
  db: Database,
  machine: { id: string; generation?: number },
  host: string,
): Promise<void> {
  const fromGeneration = machine.generation === undefined ? 0 : machine.generation + 1;
  await db
    .insertInto("stays")
    .values({ machineId: machine.id, fromGeneration, host, createdAt: Date.now() })
    .onConflict((conflict) => conflict.columns(["machineId", "fromGeneration"]).doUpdateSet({ host }))
    .execute();
  await db.deleteFrom("holdings").where("id", "=", machine.id).where("host", "=", host).execute();
  await db.updateTable("machines").set({ host }).where("id", "=", machine.id).execute();
}

function onNoHost(what: string): BerthError {
  return new BerthError("unavailable", `${what} is on no host of the fleet, and is not in object storage`, {
    hint: "it is back if the host that had it joins again; `berth hosts` lists those that have",
  });
}

export async function requireHolder(core: FleetCore, snapshotId: string): Promise<Site> {
  const site = await holderOf(core, snapshotId);
  if (!site) throw onNoHost(`snapshot ${snapshotId}`);
  return site;
}

export async function requireImageHolder(core: FleetCore, digest: string): Promise<Site> {
  const holders = (await allHosts(core.db)).filter((row) => hasImage(row, digest));
  const site = holders.find((row) => answers(core, row)) ?? holders[0];
  if (!site) throw onNoHost(`image ${digest.slice(0, 12)}`);
  return site;
}
