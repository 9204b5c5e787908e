// How many transactions a second one PostgreSQL takes from Berth, whose writers take turns. docs/postgresql.md quotes it.
// usage: BERTH_DATABASE_URL=... node bench/database.ts, on a database that is there for this alone.
import { record } from "../src/core/timeline/record.ts";
import { requireEmptyPostgres } from "../src/server/move-database.ts";
import { openStore } from "../src/store/store.ts";

const [SERVERS, EACH] = [3, 500];

const url = process.env.BERTH_DATABASE_URL ?? "";
await requireEmptyPostgres(url);
await using held = new AsyncDisposableStack();
const stores = await Promise.all(Array.from({ length: SERVERS }, async () => held.use(await openStore(url))));

const began = performance.now();
await Promise.all(
  stores.map(async ({ db }, server) => {
    const projectId = `p-${server}`;
    await db.insertInto("projects").values({ id: projectId, name: projectId, createdAt: 0 }).execute();
    for (let n = 0; n < EACH; n++)
      await record(db, { projectId, actor: "bench" }, { kind: "step.done", machineId: `m-${server}`, data: { n } });
  }),
);
const perSecond = (SERVERS * EACH * 1000) / (performance.now() - began);
process.stdout.write(`${Math.round(perSecond)} transactions a second, each recording one event\n`);
