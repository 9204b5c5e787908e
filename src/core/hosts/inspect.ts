import { hostname } from "node:os";
import type { FleetHost } from "../../contract/api/hosts.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import { fromJson } from "../../store/json.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { liveMachines } from "../machines/rows.ts";
import { cursorOf, mapPage, timeOf, toPage } from "../pages.ts";
import { count, machinesOn, soleSnapshotsOn } from "./contents.ts";
import { type FleetCore, type HostRow, inFleet } from "./fleet.ts";
import { surveyImages } from "./images.ts";
import { promisedByHost, stateOf } from "./place.ts";
import { allHosts, factsOf, lookUpHost } from "./where.ts";

const STARTED = ["starting", "running", "asleep", "stopping"] as const;

const noSuchHost = (name: string): BerthError =>
  new BerthError("not_found", `there is no host ${JSON.stringify(name)}`, { hint: "`berth hosts` lists them" });

export function requireFleet(core: Core, doing: string): asserts core is FleetCore {
  if (inFleet(core)) return;
  throw new BerthError("unsupported", `this server has only its own host, so it cannot ${doing}`, {
    hint: "docs/fleet.md says how to add hosts",
  });
}

export async function findHost(core: FleetCore, name: string): Promise<HostRow> {
  const row = await lookUpHost(core.db, name);
  if (!row) throw noSuchHost(name);
  return row;
}

async function ownHost(core: Core): Promise<FleetHost> {
  const { cpus, memory, diskRoom, tiers, diskTrouble } = await core.host.capacity();
  const rows = await liveMachines(core.db).clearSelect().select(["state", "settings"]).execute();
  const started = rows.filter(({ state }) => STARTED.some((each) => each === state));
  return {
    name: hostname(),
    address: null,
    state: diskTrouble ? "unhealthy" : "ready",
    draining: false,
    drainProblem: null,
    machines: rows.length,
    running: started.length,
    soleSnapshots: await count(soleSnapshotsOn(core.db, null)),
    soleImages: new Set((await core.host.images.list()).filter((image) => !image.imported).map(({ name }) => name))
      .size,
    cpus,
    memory,
    memoryPromised: started.reduce((sum, row) => sum + fromJson(row.settings).memory, 0),
    diskRoom,
    tiers,
    lostAt: null,
  };
}

const overview = async ({ db }: Core) => ({ promised: await promisedByHost(db), images: await surveyImages(db) });

export async function presentHost(
  core: FleetCore,
  row: HostRow,
  known?: Awaited<ReturnType<typeof overview>>,
): Promise<FleetHost> {
  const { name, address, drainProblem } = row;
  const { promised, images } = known ?? (await overview(core));
  const { cpus = 0, memory = 0, diskRoom = 0, tiers = [] } = factsOf(row)?.capacity ?? {};
  return {
    name,
    address,
    state: stateOf(core, row),
    draining: row.draining === 1,
    drainProblem,
    machines: await count(machinesOn(core.db, name)),
    running: await count(machinesOn(core.db, name).where("state", "in", STARTED)),
    soleSnapshots: await count(soleSnapshotsOn(core.db, name)),
    soleImages: images.soleOn(name).length,
    cpus,
    memory,
    memoryPromised: promised.get(name) ?? 0,
    diskRoom,
    tiers,
    lostAt: timeOf(row.lostAt),
  };
}

export async function listHosts(core: Core, caller: Caller, query: PageQuery): Promise<Page<FleetHost>> {
  requireOperator(caller);
  if (!inFleet(core)) return { items: [await ownHost(core)], nextCursor: null };
  const numbered = (await allHosts(core.db)).map((row, index) => ({ row, seq: index + 1 }));
  const { items, nextCursor } = mapPage(toPage(numbered.slice(cursorOf(query)), query), ({ row }) => row);
  const known = await overview(core);
  return { items: await mapLimited(items, 4, (row) => presentHost(core, row, known)), nextCursor };
}

export async function getHost(core: Core, caller: Caller, name: string): Promise<FleetHost> {
  requireOperator(caller);
  if (inFleet(core)) return presentHost(core, await findHost(core, name));
  if (name !== hostname()) throw noSuchHost(name);
  return ownHost(core);
}
