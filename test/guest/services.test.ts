import { randomBytes } from "node:crypto";
import { buffer, text } from "node:stream/consumers";
import { expect } from "vitest";
import type { GuestConnection } from "../../src/host/guest/connection.ts";
import { ConnectionRefusedError, type ServiceSpec } from "../../src/host/interface/guest.ts";
import { count, PATIENCE, sh, test } from "./fixtures.ts";

const service = (name: string, shell: string, more: Partial<ServiceSpec> = {}) => ({
  name,
  shell,
  env: {},
  user: "root",
  ...more,
});

/** A Perl server that runs `reply` for each connection `$c`. Every Debian system has Perl. */
const server = (address: string, reply: string) =>
  `exec perl -MIO::Socket::IP -e '$s = IO::Socket::IP->new(LocalAddr => "${address}", Listen => 5, ReuseAddr => 1) or die;
    $SIG{PIPE} = "IGNORE"; while ($c = $s->accept) { ${reply}; close $c }'`;

const statusOf = async (guest: GuestConnection) => (await guest.services())[0];

test("a port bound to ::1 is dialled, and each side can end on its own", async ({ guest }) => {
  await guest.setServices([service("echo", server("[::1]:4000", "local $/; print $c scalar <$c>"), { port: 4000 })]);
  await expect.poll(() => statusOf(guest), PATIENCE).toMatchObject({ state: "ready" });
  expect(await guest.ports()).toContainEqual({ address: "::1", port: 4000 });
  const data = randomBytes(8 << 20);
  expect((await buffer((await guest.dial({ port: 4000 })).end(data))).equals(data)).toBe(true);
  await sh(guest, "echo '::1 alias' >>/etc/hosts");
  expect(await text((await guest.dial({ host: "alias", port: 4000 })).end("by name"))).toBe("by name");
  for (const target of [{ port: 4001 }, { host: "127.0.0.1", port: 4000 }, { path: "/tmp/none" }]) {
    await expect(guest.dial(target)).rejects.toBeInstanceOf(ConnectionRefusedError);
  }
});

test("the host takes connections on a port or a socket in the machine, until it closes them", async ({ guest }) => {
  const tcp = await guest.listen({ host: "localhost", port: 0 }, (socket, peer) =>
    socket.resume().end(`hello ${peer?.address}`),
  );
  expect(await sh(guest, `cat </dev/tcp/127.0.0.1/${tcp.port}`)).toBe("hello 127.0.0.1");
  await expect(guest.listen({ host: "*", port: tcp.port ?? 0 }, () => {})).rejects.toMatchObject({ code: "in_use" });
  const unix = await guest.listen({ unix: true, user: "user" }, (socket) => socket.pipe(socket));
  const client = `perl -MIO::Socket::UNIX -e '$c = IO::Socket::UNIX->new("${unix.path}") or die; print $c "hi\\n"; print scalar <$c>'`;
  expect(await sh(guest, client, { user: "user" })).toBe("hi");
  expect(await sh(guest, `${client} || echo denied`, { user: "4242" })).toBe("denied");
  tcp.close();
  unix.close();
  await expect.poll(() => sh(guest, `ls ${unix.path} || echo gone`), PATIENCE).toBe("gone");
  await expect(guest.dial({ port: tcp.port ?? 0 })).rejects.toBeInstanceOf(ConnectionRefusedError);
});

test("a service is ready only once its path answers well", async ({ guest }) => {
  const reply =
    '1 while <$c> =~ /\\S/; print $c "HTTP/1.1 ", -e "/tmp/up" ? 200 : 503, " x\\r\\n\\r\\n"; open F, ">/tmp/asked"';
  await guest.setServices([service("web", server("127.0.0.1:4002", reply), { port: 4002, readyPath: "/health" })]);
  await sh(guest, "until [ -e /tmp/asked ]; do sleep 0.02; done");
  expect(await statusOf(guest)).toMatchObject({ state: "starting" });
  await sh(guest, "touch /tmp/up");
  await expect.poll(() => statusOf(guest), PATIENCE).toMatchObject({ state: "ready" });
});

test("an equal spec changes nothing; a restart, a change and a removal each end the whole tree", async ({ guest }) => {
  const tree = (seconds: number) => service("tree", `(setsid sleep ${seconds} &); sleep ${seconds}`);
  await guest.setServices([tree(610)]);
  await expect.poll(() => count(guest, "sleep 610"), PATIENCE).toBe(2);
  const before = await statusOf(guest);
  await guest.setServices([tree(610)]);
  await expect(guest.setServices([tree(1), tree(2)])).rejects.toMatchObject({ code: "invalid_argument" });
  expect(await statusOf(guest)).toEqual(before);
  await guest.restartService("tree");
  await expect.poll(() => count(guest, "sleep 610"), PATIENCE).toBe(2);
  expect(await statusOf(guest)).toMatchObject({ restarts: 1, lastExit: { signal: 15 } });
  await guest.setServices([tree(611)]);
  expect(await count(guest, "sleep 610")).toBe(0);
  await guest.setServices([]);
  expect([await count(guest, "sleep 611"), await guest.services()]).toEqual([0, []]);
  await expect(guest.restartService("tree")).rejects.toMatchObject({ code: "not_found" });
});

test("a failing service is started again, and its log can be followed", async ({ guest }) => {
  await guest.setServices([service("fails", "echo try >&2; exit 7"), service("lost", "true", { cwd: "/missing" })]);
  await expect.poll(async () => (await statusOf(guest))?.restarts, PATIENCE).toBeGreaterThan(0);
  let log = "";
  for await (const { data, cursor } of guest.serviceLogs({ name: "fails", cursor: 2, follow: true })) {
    log += Buffer.from(data).toString();
    if (cursor >= 12) break;
  }
  expect(log).toMatch(/^y\ntry\ntry\n/);
  const [fails, lost] = await guest.services();
  expect(fails?.restarts).toBeGreaterThanOrEqual(2);
  expect([fails?.lastExit?.code, lost?.lastExit?.error]).toEqual([7, 'cwd "/missing" does not exist']);
});

test("a log keeps its last megabytes, and the cursor shows what was dropped", async ({ guest }) => {
  await guest.setServices([service("loud", "head -c 20000000 /dev/zero; exec sleep 612")]);
  const read = () => Array.fromAsync(guest.serviceLogs({ name: "loud", cursor: 0, follow: false }));
  await expect.poll(async () => (await read()).at(-1)?.cursor, PATIENCE).toBe(20_000_000);
  const kept = (await read()).reduce((sum, { data }) => sum + data.length, 0);
  expect(kept).toBeGreaterThanOrEqual(6 << 20);
  expect(kept).toBeLessThan(9 << 20);
});
