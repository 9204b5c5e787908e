// How the router finds the host for a call.
import { BerthError } from "../../../contract/errors.ts";
import type { Host } from "../../../host/interface/host.ts";
import type { BootRef } from "../../../host/interface/machines.ts";
import { within } from "../../../lib/waiting.ts";
import { unlessAway } from "../away.ts";
import type { FleetCore, HostRow } from "../fleet.ts";
import { onHost } from "../holdings.ts";
import { factsOf, hostsAtHand, linkTo, requireSite } from "../where.ts";

/** A host that has just gone silent holds up a question to all hosts for this long. */
const FAN_OUT_MS = 5000;

export async function hostOf(core: FleetCore, boot: Pick<BootRef, "machineId"> & Partial<BootRef>): Promise<Host> {
  return onHost(core, await requireSite(core.db, boot));
}

/** Has each host do it, but for those that turn out to be away. */
export async function tellAll(core: FleetCore, tell: (host: Host) => Promise<void>): Promise<void> {
  await awaitAll(hostsAtHand(core), tell);
}

/** The answers of the hosts that give one in time. Whoever asks must not take a missing answer for a no. */
export async function askAll<T>(core: FleetCore, ask: (host: Host, name: string) => Promise<T>): Promise<T[]> {
  const answers = await Promise.all(
    hostsAtHand(core).map(({ row, link }) => within(unlessAway(ask(link, row.name)), FAN_OUT_MS)),
  );
  return answers.filter((answer) => answer !== undefined);
}

/** As `askAll`, for work that takes long, or whose answer exists only once. */
export async function awaitAll<T>(hosts: { link: Host }[], ask: (host: Host) => Promise<T>): Promise<T[]> {
  const answers = await Promise.all(hosts.map(({ link }) => unlessAway(ask(link))));
  return answers.filter((answer) => answer !== undefined);
}

export const stewarded = (core: FleetCore): ReturnType<typeof hostsAtHand> =>
  hostsAtHand(core).filter(({ row }) => core.stewards.hosts().includes(row.name));

export const noHosts = (): BerthError =>
  new BerthError("no_capacity", "no host of the fleet is ready", {
    hint: "`berth hosts` shows the state of each; `berth host` starts one",
  });

/** For work that any host can do: the one with the most of what it needs, of those that take new work. */
export function anyHost(core: FleetCore, most: "diskRoom" | "memoryAvailable"): { row: HostRow; link: Host } {
  const amount = (row: HostRow): number => factsOf(row)?.capacity[most] ?? 0;
  const shunned = (row: HostRow): number => Number(row.draining === 1 || row.healthy === 0);
  const [best] = hostsAtHand(core)
    .filter(({ row }) => row.leaseLeft > 0)
    .sort((a, b) => shunned(a.row) - shunned(b.row) || amount(b.row) - amount(a.row));
  if (!best) throw noHosts();
  return { row: best.row, link: linkTo(core, best.row) };
}
