// Both ends of the wire over real TLS, with a host whose methods each test writes.
import { once } from "node:events";
import { type AddressInfo, connect as connectPlain, createServer, type Socket } from "node:net";
import { addAbortSignal, Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { BerthError } from "../../src/contract/errors.ts";
import { MiB } from "../../src/contract/units.ts";
import { type ByteStream, ConnectionRefusedError } from "../../src/host/interface/guest.ts";
import type { ImageWork } from "../../src/host/interface/images.ts";
import type { BootRef } from "../../src/host/interface/machines.ts";
import type { Ledger } from "../../src/host/interface/network.ts";
import { HostOutcomeUnknownError, HostUnreachableError } from "../../src/host/interface/reach.ts";
import { connectHost } from "../../src/host/remote/connect.ts";
import { parseCredentials, type Role } from "../../src/host/remote/credentials.ts";
import { createAuthority, issueCertificate } from "../../src/host/remote/issue.ts";
import { serveHost } from "../../src/host/remote/serve.ts";
import { openLine } from "../../src/host/remote/wire/line.ts";
import { PATIENCE } from "../harness/index.ts";
import { startRelay } from "./relay.ts";

const log = pino({ level: "silent" });
const authority = await createAuthority();
const member = async (role: Role, name: string, by = authority) =>
  parseCredentials(await issueCertificate(by, { role, name }), role, name);
const [ofHost, ofServer] = [await member("host", "a"), await member("server", "api")];
const boot = { machineId: "m-1", generation: 1 };
const never = new Promise<never>(() => undefined);

function held<T extends Disposable>(thing: T): T {
  onTestFinished(() => thing[Symbol.dispose]());
  return thing;
}

async function serve(parts: Record<string, object> = {}, { credentials = ofHost, port = 0 } = {}) {
  const tell = {} as { exit: (boot: BootRef) => void; ledger: Ledger };
  const host = {
    sftpServer: ["sftp"],
    ...parts,
    images: { defaultName: "base", hostsOwn: "0", ...parts.images },
    machines: {
      list: async () => [],
      onExit: (listener: typeof tell.exit) => (tell.exit = listener),
      ...parts.machines,
    },
    network: {
      serveLedger: (ledger: Ledger) => (tell.ledger = ledger),
      onInsideConnection() {},
      ...parts.network,
    },
  };
  const served = held(
    await serveHost(host as never, { listen: { host: "127.0.0.1", port }, credentials, seed: "seed", log }),
  );
  return { served, tell, address: { host: "127.0.0.1", port: served.port } };
}

async function pair(parts: Record<string, object>, patienceMs = PATIENCE.timeout) {
  const host = await serve(parts);
  const relay = held(await startRelay(host.served.port));
  const remote = held(connectHost(relay.address, ofServer, { log, patienceMs }));
  await expect.poll(() => remote.connected(), PATIENCE).toBe(true);
  return { ...host, relay, remote };
}

test("only a server of the fleet is served, and only the host that was meant is believed", async () => {
  const list = vi.fn(async () => []);
  const { address } = await serve({ images: { list } });
  const ask = (to: typeof address, credentials = ofServer, wanted = {}) =>
    held(connectHost(to, credentials, { log, expect: wanted, patienceMs: 0 })).images.list();
  const foreign = await createAuthority();
  const stranger = await member("server", "api", foreign);

  for (const tls of [
    { ...stranger.tls, ca: ofServer.tls.ca },
    (await member("host", "b")).tls,
    { ...ofServer.tls, key: "", cert: "" },
  ])
    await expect(ask(address, { ...ofServer, tls })).rejects.toThrow("it may not trust this server's certificate");
  await expect(ask(address, ofServer, { name: "b" })).rejects.toThrow(`its certificate is "a"'s`);
  for (const credentials of [ofServer, await member("host", "a", foreign)])
    await expect(ask((await serve({ images: { list } }, { credentials })).address)).rejects.toThrow(/certificate/);

  // The same seed under another name is another id.
  const { id } = await held(connectHost(address, ofServer, { log })).ready();
  const other = await serve({ images: { list } }, { credentials: await member("host", "b") });
  await expect(ask(other.address, ofServer, { id })).rejects.toThrow(`and not ${id}`);
  expect(list).not.toHaveBeenCalled();
  expect(await ask(address, ofServer, { id, name: "a" })).toEqual([]);

  const expired = await issueCertificate(authority, { role: "host", name: "a", days: -1 });
  expect(() => parseCredentials(expired, "host", "file")).toThrow("file expired on");
  expect(() => parseCredentials(expired, "server", "file")).toThrow('of host "a", not of a server');
  expect(() => parseCredentials(authority, "host", "file")).toThrow("must hold a key, a certificate and");
});

test("a server of another protocol is told so", async () => {
  const socket = connect({ ...(await serve()).address, ...ofServer.tls, checkServerIdentity: () => undefined });
  const line = openLine(socket, { lossOf: (why) => new Error(why) });
  const hello = line.open({ type: "hello", protocol: 99, version: "9.0.0", client: "x" });
  await expect(hello.receive()).rejects.toThrow(/protocol 1 .* 99 \(Berth 9\.0\.0\): upgrade the older/);
  line.drop("done");
});

test("errors, signals and progress cross, and a malformed answer is not believed", async () => {
  const { remote } = await pair({
    capacity: async () => ({ cpus: "many" }),
    storage: { space: () => Promise.reject(new BerthError("disk_full", "full", { hint: "free some", field: "disk" })) },
    machines: { guest: async () => ({ dial: () => Promise.reject(new ConnectionRefusedError("nobody")) }) },
    images: {
      async build(_: unknown, { onProgress, signal }: Required<ImageWork>) {
        onProgress("fetch", "1 of 2");
        await once(signal, "abort");
        onProgress("undone");
        throw signal.reason;
      },
    },
  });
  expect(remote.sftpServer).toEqual(["sftp"]);
  const full = await remote.storage.space().catch((error: unknown) => error);
  expect(full).toBeInstanceOf(BerthError);
  expect(full).toMatchObject({ code: "disk_full", message: "full", hint: "free some", field: "disk" });
  await expect((await remote.machines.guest(boot)).dial({ port: 1 })).rejects.toBeInstanceOf(ConnectionRefusedError);
  await expect(remote.capacity()).rejects.toThrow('host "a" sent a malformed value (invalid_type at "cpus")');
  await expect(remote.storage.reclaim()).rejects.toMatchObject({ code: "unsupported" });

  const stop = new AbortController();
  const onProgress = vi.fn(() => stop.abort("enough"));
  await expect(remote.images.build({ name: "x" } as never, { signal: stop.signal, onProgress })).rejects.toBe("enough");
  expect(onProgress.mock.calls).toEqual([["fetch", "1 of 2"], ["undone"]]);
});

test("a stream that nobody reads stops at its window, in either direction, and holds up no other call", async () => {
  const made = { down: 0, up: 0, left: 0 };
  async function* endless(way: "down" | "up") {
    try {
      for (; ; made[way] += 65_536) yield Buffer.alloc(65_536);
    } finally {
      made.left++;
    }
  }
  const { remote, relay } = await pair({
    diff: { readFile: () => endless("down") },
    images: { import: ({ file }: { file: AsyncGenerator }) => file.next().then(() => never) },
    observer: { bytes: async () => 7 },
  });
  const reader = remote.diff.readFile({ imageDigest: "0", snapshotId: null }, "/")[Symbol.asyncIterator]();
  await reader.next();
  const upload = remote.images.import({ name: "x", file: endless("up") } as never, { onProgress() {} });
  await expect.poll(() => Math.min(made.down, made.up), PATIENCE).toBeGreaterThan(MiB / 2);
  for (let calls = 0; calls < 200; calls++) expect(await remote.observer.bytes()).toBe(7);
  expect(Math.max(made.down, made.up)).toBeLessThan(2 * MiB);

  relay.cut();
  await expect(upload).rejects.toBeInstanceOf(HostOutcomeUnknownError);
  await expect(Array.fromAsync({ [Symbol.asyncIterator]: () => reader })).rejects.toBeInstanceOf(HostUnreachableError);
  await expect.poll(() => made.left, PATIENCE).toBe(2);
});

test("a connection half-closes, and a lost server's sockets, listeners and handles are released", async () => {
  const far: Socket[] = [];
  const echo = createServer({ allowHalfOpen: true }, (socket) => {
    const said: Buffer[] = [];
    socket.on("data", (data: Buffer) => said.push(data)).on("end", () => socket.end(`heard ${said.join("")}`));
  });
  await once(echo.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void echo.close());
  const { port } = echo.address() as AddressInfo;
  const [close, dispose] = [vi.fn(), vi.fn()];
  const guest = {
    dial: async () => far[far.push(connectPlain({ host: "127.0.0.1", port, allowHalfOpen: true })) - 1],
    listen: async () => ({ port: 80, close, closed: never }),
  };
  const { remote, relay } = await pair({
    machines: { guest: async () => guest },
    exports: { open: async (file: ByteStream) => ({ manifest: await text(file), [Symbol.asyncDispose]: dispose }) },
  });
  const inside = await remote.machines.guest(boot);
  expect(await text((await inside.dial({ port })).end("all"))).toBe("heard all");

  await inside.dial({ port });
  const listener = await inside.listen({ port: 80 } as never, () => undefined);
  const arrival = await remote.exports.open(new Blob(["a manifest"]).stream());
  expect([arrival.manifest, close.mock.calls, dispose.mock.calls]).toEqual(["a manifest", [], []]);
  relay.cut();
  await listener.closed;
  const released = () => [close.mock.calls.length, dispose.mock.calls.length, ...far.map((each) => each.destroyed)];
  await expect.poll(released, PATIENCE).toEqual([1, 1, true, true]);
});

test("what is written to a connection arrives, though it closes before the machine has read", async () => {
  const reading = Promise.withResolvers<void>();
  const arrived: string[] = [];
  const write = (data: Buffer, _: unknown, done: () => void) =>
    void reading.promise.then(() => arrived.push(data.toString())).then(() => done());
  const far = new Duplex({ read: () => far.push(null), write });
  const guest = { dial: async (_: unknown, signal: AbortSignal) => addAbortSignal(signal, far) };
  const { remote } = await pair({ machines: { guest: async () => guest }, observer: { bytes: async () => 0 } });
  const socket = await (await remote.machines.guest(boot)).dial({ port: 1 }, new AbortController().signal);
  socket.write("first");
  await once(socket.end("last").resume(), "close");
  await remote.observer.bytes();
  reading.resolve();
  await expect.poll(() => far.destroyed, PATIENCE).toBe(true);
  await expect.poll(() => arrived, PATIENCE).toEqual(["first", "last"]);
});

test("a change is done once, whether its request or its answer was lost", async () => {
  const start = vi.fn(async () => ({ pid: start.mock.calls.length }));
  const { remote, relay } = await pair({ commands: { start } });
  const run = (id: string) => remote.commands.start(boot, { id } as never, { attached: false });

  relay.swallow("toServer");
  const answerLost = run("c-1");
  await expect.poll(() => start.mock.calls.length, PATIENCE).toBe(1);
  relay.cut();
  expect(await answerLost).toEqual({ pid: 1 });

  relay.swallow("toHost");
  const requestLost = run("c-2");
  await new Promise(setImmediate);
  relay.cut();
  expect(await requestLost).toEqual({ pid: 2 });
});

test("past its patience a call says whether it was sent, and what was taken is not lost", async () => {
  const events = [{ kind: "dropped", machineId: "m-1", at: new Date().toISOString(), count: 1 }];
  const [waiting, hangs] = [[...events], vi.fn(() => never)];
  const { remote, relay } = await pair(
    {
      storage: { createDisk: hangs },
      commands: { start: hangs },
      network: { takeEvents: async () => waiting.splice(0) },
    },
    0,
  );
  const createDisk = () => remote.storage.createDisk({ machineId: "m-1", diskId: "d-1" }, {});
  relay.swallow("toServer");
  const outcomes = Promise.allSettled([
    createDisk(),
    remote.commands.start(boot, { id: "c-1" } as never, { attached: false }),
    remote.network.takeEvents(),
  ]);
  await expect.poll(() => [hangs.mock.calls.length, waiting.length], PATIENCE).toEqual([2, 0]);
  relay.cut({ refusing: true });
  expect(await outcomes).toEqual([
    { status: "rejected", reason: expect.any(HostOutcomeUnknownError) },
    // It may be running, so this must not throw.
    { status: "fulfilled", value: {} },
    { status: "rejected", reason: expect.any(HostUnreachableError) },
  ]);
  await expect(createDisk()).rejects.toBeInstanceOf(HostUnreachableError);

  relay.cut();
  await expect.poll(() => remote.connected(), PATIENCE).toBe(true);
  expect([await remote.network.takeEvents(), await remote.network.takeEvents()]).toEqual([events, []]);
  expect(hangs).toHaveBeenCalledTimes(2);
});

test("a change is not sent again to a host that has restarted", async () => {
  const removeDisk = vi.fn(() => never);
  const { remote, served } = await pair({ storage: { removeDisk } });
  const removal = expect(remote.storage.removeDisk("d-1")).rejects.toThrow("its process was restarted");
  await expect.poll(() => removeDisk.mock.calls.length, PATIENCE).toBe(1);
  served[Symbol.dispose]();
  await serve({ storage: { removeDisk } }, { port: served.port });
  await removal;
  expect(removeDisk).toHaveBeenCalledOnce();
});

test("a peer that falls silent is given up after eight beats", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const { remote, relay } = await pair({});
  relay.swallow("toServer");
  relay.swallow("toHost");
  vi.advanceTimersByTime(7000);
  expect(remote.connected()).toBe(true);
  vi.advanceTimersByTime(2000);
  expect(remote.connected()).toBe(false);
});

test("a second server learns a released command's true end, and a start that comes too late does not run", async () => {
  const exit = { type: "exit", code: 3, signal: null, timedOut: false, outputBytes: 0 };
  const ended = vi.fn(async () => ({ type: "interrupted", reason: "unknown", outputBytes: 0 }));
  ended.mockResolvedValueOnce(exit as never);
  const start = vi.fn(async () => ({}));
  const { remote, address } = await pair({ commands: { start, ended, release: async () => undefined } });
  const options = { attached: false };
  expect(await remote.commands.ended(boot, "c-1", options)).toEqual(exit);
  await remote.commands.release(boot, "c-1");
  expect(await held(connectHost(address, ofServer, { log })).commands.ended(boot, "c-1", options)).toEqual(exit);

  expect(await remote.commands.ended(boot, "c-2", options)).toMatchObject({ type: "interrupted" });
  await expect(remote.commands.start(boot, { id: "c-2" } as never, options)).rejects.toMatchObject({
    code: "conflict",
  });
  expect(start).not.toHaveBeenCalled();
});

test("news waits for a steward and goes to the newest, which one that comes back does not displace", async () => {
  const { remote: first, relay, tell, address } = await pair({ observer: { bytes: async () => 0 } });
  const second = held(connectHost(address, ofServer, { log }));
  const exits: string[] = [];
  const slow = Promise.withResolvers<void>();
  for (const [name, remote] of Object.entries({ first, second })) {
    remote.machines.onExit(({ machineId }) => exits.push(`${name} ${machineId}`));
    remote.network.serveLedger(async (call) => {
      if (call.machineId === "slow") await slow.promise;
      return { do: "send", effectId: name };
    });
  }
  const ask = async (machineId = "m-1") => (await tell.ledger({ call: "poll", machineId, effectId: "e" }))?.effectId;

  tell.exit(boot);
  const outcome = tell.ledger({ call: "end", machineId: "m", attempt: crypto.randomUUID(), outcome: null, told: true });
  expect(await ask()).toBeUndefined();
  held(first.steward());
  expect(await outcome).toMatchObject({ effectId: "first" });

  const underWay = ask("slow");
  const place = held(second.steward());
  await expect.poll(() => ask(), PATIENCE).toBe("second");
  slow.resolve();
  expect(await underWay).toBe("first");

  relay.cut();
  await first.observer.bytes();
  await first.observer.bytes();
  expect(await ask()).toBe("second");
  place[Symbol.dispose]();
  await expect.poll(() => ask(), PATIENCE).toBe("first");
  expect(exits).toEqual(["first m-1"]);
});
