// Reading the timeline at a million events beside 100,000, and unpacking files with recording on beside off.
// Each pair is sampled in turn, on servers of its own. A ratio past its target fails the run.
import { ok, strictEqual } from "node:assert";
import { hash } from "node:crypto";
import type { Machine, TimelineOptions, TimelineScope } from "@berth/sdk";
import { indexEvents } from "../src/core/timeline/search.ts";
import { summarise } from "../src/core/timeline/summary.ts";
import { toJson } from "../src/store/json.ts";
import { openStore } from "../src/store/store.ts";
import { startServer, type TestServer } from "../test/harness/server.ts";
import { type Measure, quantile, timed } from "./samples.ts";

const MACHINES = 10;
const BATCH = 1000;
/** The rare word and the rare kind are in this many events, spread over the whole record. */
const RARE = 20;

const idOf = (prefix: string, n: number): string => `${prefix}-${String(n).padStart(16, "0")}`;

function eventAt(n: number, total: number): { kind: string; data: Record<string, unknown> } {
  const [commandId, command] = [idOf("c", Math.floor(n / 40)), `npm test -- suite${n % 997}`];
  const place = n % (total / RARE);
  if (place === 0) return { kind: "network.denied", data: { target: "GET elsewhere.test:443/", reason: "no rule" } };
  const output = `${place === MACHINES ? "segfault" : "passed"} ${n % 89} tests in module${n % 50_021}`;
  const turn = Math.floor(n / MACHINES) % 4;
  if (turn === 0) return { kind: "command.started", data: { commandId, command, user: "root" } };
  if (turn === 1) return { kind: "command.ended", data: { commandId, command, exitCode: 0, durationMs: 40, output } };
  if (turn === 2) return { kind: "network.allowed", data: { target: `GET api.test:443/v1/${n}`, rule: "api.test" } };
  const files = [{ path: `/root/app/src/file${n % 4999}.ts`, change: "changed" }];
  return { kind: "file.changed", data: { changed: 1, files, commandIds: [commandId] } };
}

/** The rows are written in bulk, so their hashes do not link up. The index is built as the server builds it. */
async function serverWith(total: number): Promise<TestServer> {
  console.error(`==> Writing ${total.toLocaleString("en")} events`);
  await using held = new AsyncDisposableStack();
  const server = held.use(await startServer());
  await server.stop("SIGTERM");
  {
    await using store = await openStore(server.home.database);
    const { db } = store;
    const { id: projectId } = await db.selectFrom("projects").select("id").executeTakeFirstOrThrow();
    const machine = { id: idOf("m", 0), projectId, name: "dev0", createdAt: 0, length: total / MACHINES };
    await db.insertInto("chains").values(machine).execute();
    const now = Date.now();
    for (let from = 0; from < total; from += BATCH) {
      const rows = Array.from({ length: BATCH }, (_, at) => {
        const n = from + at;
        const { kind, data } = eventAt(n, total);
        const link = hash("sha256", String(n));
        return {
          projectId,
          machineId: idOf("m", n % MACHINES),
          machineName: `dev${n % MACHINES}`,
          taskId: idOf("t", n % MACHINES),
          time: now - (total - n) * 100,
          kind,
          actor: "key:agent",
          summary: summarise(kind, data),
          data: toJson(data),
          previousInProject: link,
          previousInMachine: link,
          previousInTask: link,
          hash: link,
        };
      });
      await db.insertInto("events").values(rows).execute();
    }
    await indexEvents(db);
  }
  await server.start();
  held.move();
  return server;
}

async function inTurn(count: number, takes: (() => Promise<number>)[]): Promise<number[][]> {
  const samples = takes.map((): number[] => []);
  for (let round = 0; round <= count; round++)
    for (const [at, take] of takes.entries()) samples[at]?.push(await take());
  return samples.map((each) => each.slice(1));
}

function compared(name: string, peer: string, [berth = [], samples = []]: number[][], target: number): Measure {
  const ratio = quantile(berth, 0.5) / quantile(samples, 0.5);
  if (ratio > target) {
    console.error(`==> MISSED: "${name}" takes ${ratio.toFixed(2)} times as long, and its target is ${target}`);
    process.exitCode = 1;
  }
  return { name, unit: "ms", berth, peer: { name: peer, samples } };
}

export async function* timelineReads(): AsyncGenerator<Measure> {
  await using large = await serverWith(1_000_000);
  await using small = await serverWith(100_000);
  const machine = "dev0";
  const reads: Record<string, [wanted: TimelineScope & TimelineOptions, finds: number]> = {
    "a machine's newest page": [{ machine }, 100],
    "a page from an hour ago": [{ machine, since: "1h", order: "oldest" }, 100],
    "a page of a common kind": [{ machine, kind: "command.ended" }, 100],
    "a page of a rare kind": [{ machine, kind: "network.denied" }, RARE],
    "a search for a rare word": [{ machine, search: "segfault" }, RARE],
    "a search for a common word": [{ machine, search: "passed" }, 100],
    "a search for two common words and a kind, in the project": [{ search: "npm passed", kind: "command" }, 100],
    "a search that finds nothing": [{ search: "passed nowhere" }, 0],
  };
  for (const [name, [wanted, finds]] of Object.entries(reads)) {
    const takes = [large, small].map(
      ({ berth }) =>
        () =>
          timed(async () =>
            strictEqual((await berth.timeline.page({ order: "newest", ...wanted })).items.length, finds, name),
          ),
    );
    yield compared(`Timeline of a million events: ${name}`, "of 100,000", await inTurn(40, takes), 3);
  }
}

const MAKE_ARCHIVE = `mkdir /dev/shm/tree && cd /dev/shm/tree
for n in $(seq 300); do mkdir $n && head -c 200K /dev/urandom | split -b 4K - $n/; done
tar -cf ../tree.tar . && cd / && rm -r /dev/shm/tree && systemctl is-system-running --wait`;

export async function* timelineRecording(): AsyncGenerator<Measure> {
  await using on = await startServer({ poolSize: "4G" });
  await using off = await startServer({ poolSize: "4G", config: { timelineWatch: [] } });
  const machines = [await on.berth.machines.create(), await off.berth.machines.create()];
  for (const machine of machines) strictEqual((await machine.exec(MAKE_ARCHIVE)).exitCode, 0);

  const untilTold: number[] = [];
  async function unpack(machine: Machine): Promise<number> {
    const run = async (script: string) => strictEqual((await machine.exec(script)).exitCode, 0);
    const unpacking = await timed(() => run("mkdir out && tar -xf /dev/shm/tree.tar -C out"));
    // Neither side is measured while the other's files are being surveyed or written out.
    const telling = await timed(() => machine.timeline.page({ limit: 1 }));
    if (machine === machines[0]) untilTold.push(telling);
    await run("rm -r out && sync");
    await machine.timeline.page({ limit: 1 });
    return unpacking;
  }
  const samples = await inTurn(
    15,
    machines.map((machine) => () => unpack(machine)),
  );
  const told = await Promise.all(machines.map(({ timeline }) => timeline.list({ kind: "file" }).toArray()));
  const [added, none] = told.map((events) => events.reduce((sum, { data }) => sum + Number(data.added), 0));
  ok(Number(added) >= 16 * 15_000 && none === 0, "recording was not on for one side and off for the other");
  yield compared("Unpack 15,000 files, with programs and files recorded", "not recorded", samples, 1.15);
  yield { name: "From the end of that, until the timeline has the files", unit: "ms", berth: untilTold.slice(1) };
}
