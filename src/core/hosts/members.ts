import { databaseNow } from "../../store/dialect.ts";
import type { FleetCore } from "./fleet.ts";

const ANSWER_MS = 5000;

/** Brings the table of hosts in line with the membership. A host that leaves it keeps its row, since it may hold data. */
export async function recordMembers({ db, fleet }: FleetCore): Promise<void> {
  const members = await fleet.membership.members(AbortSignal.timeout(ANSWER_MS));
  const rows = await db.selectFrom("hosts").select(["name", "address", "healthy", "draining"]).execute();
  const unlisted = new Map(rows.map((row) => [row.name, row]));
  for (const { name, address, ...member } of members) {
    const row = unlisted.get(name);
    unlisted.delete(name);
    const now = { address, healthy: member.healthy ? 1 : 0, ...(member.draining && { draining: 1 as const }) } as const;
    if (row?.address === address && row.healthy === now.healthy && (row.draining || !member.draining)) continue;
    await db
      .insertInto("hosts")
      // From the clock, so that a host that was forgotten and joins again has a later epoch than any it has seen.
      .values({ name, draining: 0, epoch: databaseNow(db), leaseUntil: 0, ...now })
      .onConflict((conflict) => conflict.column("name").doUpdateSet(now))
      .execute();
  }
  const gone = [...unlisted.values()].filter((row) => row.healthy).map((row) => row.name);
  if (gone.length > 0) await db.updateTable("hosts").set({ healthy: 0 }).where("name", "in", gone).execute();
}
