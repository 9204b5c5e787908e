// Reads machines' meters. The host's counters only rise, and a reading is stored in the transaction that charges the
// difference, so a server that dies at any point neither loses usage nor counts it twice.
import { hash } from "node:crypto";
import type { Amounts, Prices } from "../../contract/api/usage.ts";
import { formatCost, formatDuration, formatSize } from "../../contract/units.ts";
import type { BootCounters } from "../../host/interface/machines.ts";
import { unless } from "../../lib/system-errors.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import { system } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { unlessAway } from "../hosts/away.ts";
import { timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import { add, advance, HOUR, NO_BOOT, NOTHING, priced, READ_EVERY_MS } from "./amounts.ts";
import { addUsage, chargesFor, pricesOf } from "./ledger.ts";
import { addToSpent } from "./quota-checks.ts";

/** The pool takes this long to count what was last written or deleted. */
const SETTLE_MS = 60_000;
const READ_AT_ONCE = 25;

type Account = Row<"usageAccounts">;

interface Reading {
  machineId: string;
  /** Undefined once it is deleted. */
  machine: Row<"machines"> | undefined;
  boots: BootCounters[];
  /** Undefined if nothing of it is left. */
  stored: number | undefined;
}

async function accountFor(db: Database, machine: Row<"machines">, present: Account | undefined): Promise<Account> {
  const { id: machineId, name: machineName, projectId, taskId, labels } = machine;
  const id = hash("sha256", JSON.stringify([machineId, taskId, labels])).slice(0, 24);
  if (present?.id === id) return present;
  const account = { id, projectId, machineId, machineName, taskId, labels, createdAt: Date.now() };
  await db
    .insertInto("usageAccounts")
    .values(account)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  return account;
}

function tell(db: Database, account: Account, used: Amounts, since: number, { currency }: Prices): Promise<void> {
  const parts = [`${formatDuration(used.cpuSeconds)} of CPU`, `${formatSize(used.trafficBytes)} of traffic`];
  return record(db, system(account.projectId), {
    kind: "usage.accrued",
    machineId: account.machineId,
    taskId: account.taskId,
    data: { ...used, currency, since: timeOf(since) },
    summary: `cost ${formatCost(used.cost, currency)}, with ${parts.join(" and ")}`,
  });
}

/** What a reading adds to the ledger, and the meter after it. */
interface Outcome {
  charges: Row<"usage">[];
  meter?: Row<"meters">;
}

async function settle(
  db: Database,
  { machineId, machine, boots, stored }: Reading,
  { meter, was }: { meter: Row<"meters"> | undefined; was: Account | undefined },
  { prices, now, due }: { prices: Prices; now: number; due: boolean },
): Promise<Outcome> {
  const account = machine ? await accountFor(db, machine, was) : was;
  if (!account) return { charges: [] };

  // What accrued belongs to the task and the labels that it had until now.
  const payer = was ?? account;
  const startAt = meter?.readAt ?? machine?.createdAt ?? now;
  // A clock that was set back makes no negative time.
  const span = { startAt, endAt: Math.max(now, startAt + 1) };
  const state = meter ? fromJson(meter.state) : { dial: NO_BOOT, untold: NOTHING, toldAt: startAt };
  const { dial, used } = advance(state.dial, boots, span.endAt - startAt);
  const amounts = priced(
    { ...used, storedByteSeconds: ((meter?.stored ?? 0) * (span.endAt - startAt)) / 1000 },
    prices,
  );
  const charges = chargesFor(payer.id, span, amounts);
  await addToSpent(db, payer.projectId, span, amounts.cost);

  const awake = dial.memory !== null;
  // The reading that falls due after it came to rest is its last, until something happens to it.
  const settled =
    due && !awake && state.dial.memory === null && machine?.state !== "starting" && machine?.state !== "running";
  const over = machine?.desired === "deleted" || machine?.state === "archived";
  let [untold, toldAt] = [add(state.untold, amounts), state.toldAt];
  const time = settled || over || !machine || payer.taskId !== account.taskId || now - toldAt >= HOUR;
  // Moments of storage alone are not worth a line.
  if (time && (untold.cpuSeconds > 0 || (untold.cost > 0 && now - toldAt >= HOUR))) {
    await tell(db, payer, untold, toldAt, prices);
    [untold, toldAt] = [NOTHING, span.endAt];
  }

  if (stored === undefined) {
    await db.deleteFrom("meters").where("machineId", "=", machineId).execute();
    return { charges };
  }
  const dueAt = settled ? null : now + (awake || machine?.state === "running" ? READ_EVERY_MS : SETTLE_MS);
  const next = { accountId: account.id, readAt: span.endAt, dueAt, stored, state: toJson({ dial, untold, toldAt }) };
  return { charges, meter: { machineId, ...next } };
}

/** In a few statements for all of them, since every running machine comes through here again and again. */
async function store(db: Database, readings: Reading[], now: number, due: boolean): Promise<void> {
  const prices = await pricesOf(db);
  const own = db.selectFrom("meters").where(
    "machineId",
    "in",
    readings.map(({ machineId }) => machineId),
  );
  const meters = await own.selectAll().execute();
  const accounts = await db
    .selectFrom("usageAccounts")
    .selectAll()
    .where("id", "in", own.select("accountId"))
    .execute();
  const outcomes: Outcome[] = [];
  for (const reading of readings) {
    const meter = meters.find(({ machineId }) => machineId === reading.machineId);
    const was = accounts.find(({ id }) => id === meter?.accountId);
    outcomes.push(await settle(db, reading, { meter, was }, { prices, now, due }));
  }
  await addUsage(
    db,
    outcomes.flatMap(({ charges }) => charges),
  );
  const next = outcomes.flatMap(({ meter }) => meter ?? []);
  if (next.length === 0) return;
  await db
    .insertInto("meters")
    .values(next)
    .onConflict((conflict) =>
      conflict.column("machineId").doUpdateSet((set) => ({
        accountId: set.ref("excluded.accountId"),
        readAt: set.ref("excluded.readAt"),
        dueAt: set.ref("excluded.dueAt"),
        stored: set.ref("excluded.stored"),
        state: set.ref("excluded.state"),
      })),
    )
    .execute();
}

async function storedBy(core: Core, machineId: string, machine: Reading["machine"]): Promise<number | undefined> {
  // A deleted machine goes on paying for the snapshots that outlive it.
  if (!machine) {
    const snapshots = core.db.selectFrom("snapshots").select("id").where("machineId", "=", machineId);
    if (!(await snapshots.limit(1).executeTakeFirst())) return undefined;
  }
  const disk = { machineId, diskId: machine?.diskId ?? machineId };
  const used = await unlessAway(unless("ENOENT", core.host.storage.diskUsage(disk)).then((bytes) => bytes ?? 0));
  if (used !== undefined) return used;
  // What a host that is away has is still stored.
  const last = core.db.selectFrom("meters").select("stored").where("machineId", "=", machineId);
  return (await last.executeTakeFirst())?.stored ?? 0;
}

export const METER_TURN = "usage:meters";

/** `due` says that the time has come, and not that something happened to them. */
export async function readMeters(core: Core, machineIds: string[], { due = false } = {}): Promise<void> {
  for (let at = 0; at < machineIds.length; at += READ_AT_ONCE) {
    // Nothing below need wait for I/O, so requests would otherwise wait for all the machines.
    if (at > 0) await new Promise(setImmediate);
    const ids = [...new Set(machineIds.slice(at, at + READ_AT_ONCE))];
    await core.turns.take(METER_TURN, async () => {
      const rows = await core.db.selectFrom("machines").selectAll().where("id", "in", ids).execute();
      const stored = await Promise.all(
        ids.map((id) =>
          storedBy(
            core,
            id,
            rows.find((row) => row.id === id),
          ),
        ),
      );
      const boots = await core.host.machines.counters(ids, { takeEnded: true });
      const now = Date.now();
      const readings = ids.map((machineId, index) => ({
        machineId,
        machine: rows.find((row) => row.id === machineId),
        boots: boots.filter((boot) => boot.machineId === machineId),
        stored: stored[index],
      }));
      await core.db.transaction().execute((db) => store(db, readings, now, due));
    });
  }
}

/** After a change of state, labels or task. It never fails, so nothing fails for its sake. */
export function readMeter(core: Core, machineId: string): Promise<void> {
  const reading = readMeters(core, [machineId]);
  inBackground(core, "read a meter", reading);
  return Promise.allSettled([reading]).then(() => undefined);
}

/** After data of a machine that may be at rest was deleted. */
export async function readMeterSoon(db: Database, machineId: string): Promise<void> {
  const dueAt = Date.now() + SETTLE_MS;
  const meter = db.updateTable("meters").set({ dueAt }).where("machineId", "=", machineId);
  await meter
    .where((where) => where.or([where("dueAt", "is", null), where("dueAt", ">", Date.now() + READ_EVERY_MS)]))
    .execute();
}

/** It finds them by an index, so a machine at rest costs nothing. */
export async function readDueMeters(core: Core): Promise<void> {
  const rows = await core.db.selectFrom("meters").select("machineId").where("dueAt", "<=", Date.now()).execute();
  await readMeters(
    core,
    rows.map((row) => row.machineId),
    { due: true },
  );
}
