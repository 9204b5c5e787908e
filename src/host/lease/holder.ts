// Holds a host's lease, and stands the host down while it has none.
import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import { BerthError } from "../../contract/errors.ts";
import type { Home } from "../../lib/home.ts";
import { sinceBoot } from "../../lib/host-clock.ts";
import { createTurns, mapLimited } from "../../lib/turns.ts";
import { repeat } from "../../lib/waiting.ts";
import type { HostLease } from "../interface/lease.ts";
import type { HostMachines } from "../interface/machines.ts";
import { readLease, writeLease } from "./record.ts";

const LOOK_MS = 200;
const AT_ONCE = 16;

export interface LeaseHolder extends HostLease {
  /** Throws unless it has a lease, and that of this epoch if one is named. */
  check(epoch?: number): void;
}

export interface LeaseParts {
  home: Home;
  log: Logger;
  machines: Pick<HostMachines, "list" | "status" | "sleep" | "wake">;
  /** Tells the gateway, by `sinceBoot`. */
  openUntil: (deadline: number) => Promise<void>;
}

const stale = (what: string): BerthError =>
  new BerthError("unavailable", what, { hint: "`berth hosts` shows the state of each host; try again" });

export async function holdLease({ home, log, machines, openUntil }: LeaseParts): Promise<LeaseHolder> {
  const record = await readLease(home);
  const self = randomUUID();
  const turns = createTurns();
  const lapsed = (): boolean => sinceBoot() >= record.until;

  async function freeze(): Promise<void> {
    const awake = (await machines.list()).filter((boot) => !boot.asleep && !boot.paused);
    if (awake.length === 0) return;
    log.warn({ machines: awake.length }, "the lease has lapsed; freezing machines until it is renewed");
    const others = record.frozen.filter(({ machineId }) => !awake.some((boot) => boot.machineId === machineId));
    record.frozen = [...others, ...awake.map(({ machineId, generation }) => ({ machineId, generation }))];
    await writeLease(home, record);
    await mapLimited(awake, AT_ONCE, (boot) =>
      machines.sleep(boot).catch((err: unknown) => log.warn({ err, machine: boot.machineId }, "cannot freeze")),
    );
  }

  async function thaw(): Promise<void> {
    if (record.frozen.length === 0) return;
    log.info({ machines: record.frozen.length }, "the lease is back; machines carry on");
    await mapLimited(record.frozen, AT_ONCE, async (boot) => {
      if ((await machines.status(boot.machineId))?.generation !== boot.generation) return;
      await machines.wake(boot).catch((err: unknown) => log.warn({ err, machine: boot.machineId }, "cannot thaw"));
    });
    record.frozen = [];
    await writeLease(home, record);
  }

  // Again and again, since a start that was under way when the lease lapsed ends later.
  const follow = (): Promise<void> => turns.take("machines", () => (lapsed() ? freeze() : thaw()));
  repeat(LOOK_MS, follow, (err) => log.error({ err }, "cannot make machines follow the lease"));

  return {
    ask: async () => ({ ticket: `${self} ${sinceBoot()}`, epoch: record.epoch }),
    async grant({ ticket, epoch, ms }) {
      await turns.take("grant", async () => {
        const [issuer, askedAt] = ticket.split(" ");
        if (issuer !== self) throw stale("the host has restarted since that lease was asked for");
        if (epoch < record.epoch) throw stale(`the lease is of epoch ${epoch}, and the host has seen ${record.epoch}`);
        const until = Math.max(epoch === record.epoch ? record.until : 0, Number(askedAt) + ms);
        // The gateway first, so that no machine thaws into a closed network.
        await openUntil(until);
        Object.assign(record, { epoch, until });
      });
      await turns.take("machines", () => writeLease(home, record));
      await follow();
    },
    check(epoch = record.epoch) {
      if (lapsed()) throw stale("the machine's host has no lease just now, so its machines stand still");
      if (epoch !== record.epoch) throw stale("the machine's host was given up for lost after this was asked of it");
    },
  };
}
