// A machine never runs on two hosts: a host needs a lease to run any, and loses them only when that has surely lapsed.
import { sql } from "kysely";
import { databaseNow } from "../../store/dialect.ts";
import type { FleetCore, HostLink, HostRow } from "./fleet.ts";
import { readFacts } from "./holdings.ts";
import { rejoin } from "./rejoin.ts";
import { lookUpHost } from "./where.ts";

const sameEpoch = (core: FleetCore, { name, epoch }: Pick<HostRow, "name" | "epoch">) =>
  core.db.updateTable("hosts").where("name", "=", name).where("epoch", "=", epoch);

/**
 * The host has noted the time first, so its lease ends before the one in the database does. That one changes with each
 * renewal, even if the clock was set back. False if the host is lost.
 */
async function extend(core: FleetCore, row: HostRow, link: HostLink, ticket: string): Promise<boolean> {
  const ms = core.fleet.leaseMs;
  const { numUpdatedRows } = await sameEpoch(core, row)
    .where("lostAt", "is", null)
    .set({ leaseUntil: sql<number>`greatest("leaseUntil" + 1, ${databaseNow(core.db)} + ${ms})` })
    .executeTakeFirst();
  if (numUpdatedRows === 0n) return false;
  await link.lease.grant({ ticket, epoch: row.epoch, ms });
  return true;
}

/** For a host that is new, has rebooted, or was lost. From the first step on, nothing more is taken from it. */
function readmit(core: FleetCore, name: string, link: HostLink): Promise<boolean> {
  return core.turns.take(`readmit:${name}`, async () => {
    const row = await lookUpHost(core.db, name);
    if (!row) return false;
    if (row.lostAt !== null || (await link.lease.ask()).epoch !== row.epoch) {
      const { id: identity } = await link.ready();
      const { numUpdatedRows } = await sameEpoch(core, row)
        .where((where) => where.or([where("identity", "is", null), where("identity", "=", identity)]))
        .set({ lostAt: null, identity })
        .executeTakeFirst();
      if (numUpdatedRows === 0n) return false;
      await readFacts(core, name, link);
      await rejoin(core, name, link);
      core.log.info({ host: name, wasLost: row.lostAt !== null }, "a host has joined");
    }
    return extend(core, row, link, (await link.lease.ask()).ticket);
  });
}

export async function renewLease(core: FleetCore, row: HostRow, link: HostLink): Promise<boolean> {
  const { ticket, epoch } = await link.lease.ask();
  return epoch === row.epoch ? extend(core, row, link, ticket) : readmit(core, row.name, link);
}

/** Only if nobody has renewed the lease that `row` shows. The new epoch voids whatever is still on its way to the host. */
export async function declareLost(core: FleetCore, row: HostRow): Promise<void> {
  const { numUpdatedRows } = await sameEpoch(core, row)
    .where("lostAt", "is", null)
    .where("leaseUntil", "=", row.leaseUntil)
    .set({ lostAt: databaseNow(core.db), epoch: row.epoch + 1 })
    .executeTakeFirst();
  if (numUpdatedRows > 0n) core.log.error({ host: row.name }, "a host is lost: its lease has lapsed");
}
