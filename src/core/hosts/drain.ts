// A drain is a mark on a host's row, and the work is whatever the host still has. So any server can take it up at any point.
import type { FleetHost } from "../../contract/api/hosts.ts";
import { unlessGone } from "../../contract/errors.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import { type Caller, requireOperator, system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { requireObjectStore } from "../objects/rows.ts";
import { uploadImage } from "../objects/upload.ts";
import { machinesOn, soleSnapshotsOn } from "./contents.ts";
import type { FleetCore } from "./fleet.ts";
import { surveyImages } from "./images.ts";
import { findHost, presentHost, requireFleet } from "./inspect.ts";
import { isPassing, move } from "./move.ts";
import { uploadFromHolder } from "./supply.ts";
import { leftByDrain } from "./volumes.ts";
import { lookUpHost } from "./where.ts";

const AT_ONCE = 2;
const NAMED = 3;

async function mark(core: FleetCore, caller: Caller, name: string, draining: 0 | 1): Promise<FleetHost> {
  await core.db.updateTable("hosts").set({ draining, drainProblem: null }).where("name", "=", name).execute();
  const row = await findHost(core, name);
  core.log.info({ host: name, actor: caller.actor }, draining ? "draining a host" : "a drain was ended");
  return presentHost(core, row);
}

export async function drainHost(core: Core, caller: Caller, name: string): Promise<FleetHost> {
  requireOperator(caller);
  requireFleet(core, "drain it");
  await findHost(core, name);
  requireObjectStore(core, "drain a host");
  return mark(core, caller, name, 1);
}

export async function undrainHost(core: Core, caller: Caller, name: string): Promise<FleetHost> {
  requireOperator(caller);
  requireFleet(core, "end a drain");
  return mark(core, caller, name, 0);
}

/** One pass over what the host has. What cannot go stays as it was, and does not hold up the rest. */
export async function drainOnce(core: FleetCore, host: string): Promise<void> {
  const problems: string[] = [];
  async function attempt(what: string, work: () => Promise<unknown>): Promise<void> {
    if (!(await lookUpHost(core.db, host))?.draining) return;
    await unlessGone(work()).catch((err: unknown) => {
      core.log.warn({ err, host }, `cannot move ${what} off a host`);
      problems.push(`${what}: ${messageOf(err)}`);
    });
  }

  const machines = await machinesOn(core.db, host).selectAll().orderBy("seq").execute();
  await mapLimited(
    machines.filter((row) => !isPassing(row)),
    AT_ONCE,
    (machine) => attempt(`machine "${machine.name}"`, () => move(core, machine, system(machine.projectId))),
  );
  for (const snapshot of await soleSnapshotsOn(core.db, host).selectAll().orderBy("seq").execute())
    await attempt(`snapshot ${snapshot.id}`, () => uploadFromHolder(core, snapshot));
  for (const digest of (await surveyImages(core.db)).soleOn(host))
    await attempt(`image ${digest.slice(0, 12)}`, () => uploadImage(core, digest));
  problems.push(...(await leftByDrain(core, host)));

  const more = problems.length > NAMED ? `; and ${problems.length - NAMED} more` : "";
  const drainProblem = problems.slice(0, NAMED).join("; ") + more || null;
  if ((await lookUpHost(core.db, host))?.drainProblem === drainProblem) return;
  await core.db
    .updateTable("hosts")
    .set({ drainProblem })
    .where((where) => where.and({ name: host, draining: 1 }))
    .execute();
}
