// What servers promise each other, on a real PostgreSQL, with several of them in this process.

import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { pino } from "pino";
import { test as base, expect } from "vitest";
import { BerthError } from "../../src/contract/errors.ts";
import { createCore, holdUnrecorded } from "../../src/core/core.ts";
import { createOperations } from "../../src/core/machines/operations.ts";
import { joinServers } from "../../src/core/servers/join.ts";
import { topic } from "../../src/core/servers/peers.ts";
import { clearUpAfterCrash, shareUnrecorded } from "../../src/core/storage/leftovers.ts";
import { openStore } from "../../src/store/store.ts";
import { PATIENCE } from "../harness/index.ts";
import { startPostgres, type TestPostgres } from "../harness/postgres.ts";
import { freePort } from "../harness/server.ts";

type Joined = Awaited<ReturnType<typeof joinServers>> & { lost: Error[] };

const test = base.extend<{
  postgres: TestPostgres;
  url: string;
  join(options?: { url?: string; lapseMs?: number }): Promise<Joined>;
}>({
  postgres: [
    // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      await using postgres = await startPostgres({ listen: { host: "127.0.0.1", port: await freePort() } });
      await use(postgres);
    },
    { scope: "file" },
  ],
  url: ({ postgres }, use) => use(postgres.url),
  async join({ url }, use) {
    await using all = new AsyncDisposableStack();
    await use(async (options = {}) => {
      await using store = await openStore(options.url ?? url);
      const lost: Error[] = [];
      const log = pino({ enabled: false });
      const peers = await joinServers({
        store,
        log,
        lapseMs: options.lapseMs ?? 120_000,
        onLost: (error) => lost.push(error),
      });
      return Object.assign(all.use(peers), { lost });
    });
  },
});

const forever = new Promise<never>(() => undefined);

/** Resolves once `peers` has the turn, which it never gives back. */
const seize = (peers: Joined, key: string) =>
  new Promise<void>((resolve) => void peers.turns.take(key, () => Promise.resolve(resolve()).then(() => forever)));

test("a turn has one holder at a time whatever its key, and a busy server shuts no other out", async ({ join }) => {
  const servers = [await join(), await join(), await join()];
  for (const key of ["plain", `\0 odd ' ${"long".repeat(3000)}`]) {
    const order: number[] = [];
    let inside = 0;
    const work = (index: number) => async () => {
      expect(++inside).toBe(1);
      order.push(index);
      for (const other of servers) expect(await other.turns.taken(key)).toBe(true);
      inside--;
    };
    await Promise.all(
      servers.flatMap(({ turns }, index) => Array.from({ length: 20 }, () => turns.take(key, work(index)))),
    );
    expect(order).toHaveLength(60);
    expect(new Set(order.slice(0, 20)).size).toBeGreaterThan(1);
    await expect
      .poll(() => Promise.all(servers.map(({ turns }) => turns.taken(key))), PATIENCE)
      .toEqual([false, false, false]);
  }
  await expect(servers[0].turns.take("plain", () => Promise.reject(new Error("failed")))).rejects.toThrow("failed");
  expect(await servers[1].turns.take("plain", async () => "free")).toBe("free");
});

test("a deletion through one server hurries the operation of another", async ({ join }) => {
  const [a, b] = [createOperations(await join()), createOperations(await join())];
  const reason = new BerthError("not_found", "it was deleted", { hint: "make another" });
  const operation = a.run("m", async (signal) => {
    b.hurry("m", reason);
    await once(signal, "abort");
    return signal.reason;
  });
  expect(await operation).toEqual(reason);
});

test("a sweep spares the disk that a live server is making, and takes it once that server is gone", async ({
  join,
  url,
}) => {
  await using store = await openStore(url);
  const disks = new Set(["d-unknown", "d-half-made"]);
  const storage = {
    list: async () => ({ disks: [...disks], snapshots: [] }),
    removeDisk: async (id: string) => disks.delete(id),
  };
  const coreOf = (peers: Joined) =>
    createCore({ store, peers, host: { storage }, log: pino({ enabled: false }) } as never);
  const making = await join();
  const [maker, sweeper] = [coreOf(making), coreOf(await join())];
  shareUnrecorded(maker);
  await holdUnrecorded(maker, "d-half-made");
  await clearUpAfterCrash(sweeper);
  expect(disks.size).toBe(2);
  await making[Symbol.asyncDispose]();
  await clearUpAfterCrash(sweeper);
  expect([...disks]).toEqual(["d-unknown"]);
});

test("messages of any size arrive in order, and a question outlasts a server that dies on it", async ({ join }) => {
  const [a, b, c] = [await join(), await join(), await join()];
  const [NOTE, COUNT] = [topic<string>("note"), topic<null, number>("count")];
  const heard: string[] = [];
  b.on(NOTE, (note) => void heard.push(note));
  b.on(COUNT, () => heard.length);
  const notes = ["same", "same", "é\0".repeat(100_000), "x".repeat(100_000), "last"];
  for (const note of notes) a.tell(NOTE, note);
  expect(await a.ask(COUNT, null)).toEqual([notes.length]);
  expect(heard).toEqual(notes);

  c.on(COUNT, () => Promise.reject(new Error("broken")));
  await expect(a.ask(COUNT, null)).rejects.toMatchObject({ code: "unavailable" });
  c.on(COUNT, () => c[Symbol.asyncDispose]().then(() => forever));
  expect(await a.ask(COUNT, null)).toEqual([notes.length]);
});

test("roles are never held twice: hosts are spread over servers, and the leader stays until it goes", async ({
  join,
}) => {
  const holders = new Map<string, Joined>();
  const clashes: string[] = [];
  const hosts = Array.from({ length: 40 }, (_, index) => `host ${index}`);
  function standForAll(peers: Joined): void {
    for (const role of ["leader", ...hosts]) {
      const duty = () => {
        if (holders.has(role)) clashes.push(role);
        holders.set(role, peers);
        return { [Symbol.dispose]: () => void holders.delete(role) };
      };
      peers.stand(role, duty, { spread: role !== "leader" });
    }
  }
  const heldBy = (peers: Joined) => [...holders.keys()].filter((role) => holders.get(role) === peers);
  const [a, b] = [await join(), await join()];
  standForAll(a);
  await expect.poll(() => heldBy(a).length, PATIENCE).toBe(41);
  standForAll(b);
  await expect.poll(() => holders.size === 41 && heldBy(b).length > 0, PATIENCE).toBe(true);
  expect(heldBy(a)).toContain("leader");
  expect(heldBy(a).length).toBeGreaterThan(1);

  const gone = a[Symbol.asyncDispose]();
  for (const role of heldBy(a)) holders.delete(role);
  await gone;
  await expect.poll(() => heldBy(b).length, PATIENCE).toBe(41);
  expect(clashes).toEqual([]);
});

test("a server whose link goes silent gives up by itself, and only then does another get its turn", async ({
  join,
  url,
}) => {
  const address = new URL(url);
  const [port, sockets] = [Number(address.port), [] as Socket[]];
  // Once it is silenced, neither end hears of the other's close.
  const relay = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect(port, "127.0.0.1");
    sockets.push(...[near, far].map((socket) => socket.on("error", () => undefined)));
    near.pipe(far).pipe(near);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  address.port = String((relay.address() as { port: number }).port);

  const [other, silent] = [await join(), await join({ url: address.href, lapseMs: 8000 })];
  const departed = new Promise<void>((resolve) => other.onDeparture(resolve));
  await seize(silent, "held");
  for (const socket of sockets) socket.unpipe().pause();
  expect(await other.turns.take("held", async () => silent.lost.map(({ message }) => message))).toEqual([
    "this server lost its session with the database: it has not answered in time",
  ]);
  await departed;
  expect(other.lost).toEqual([]);
  for (const socket of sockets) socket.destroy();
  relay.close();
});
