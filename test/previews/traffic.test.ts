import { hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { CONNECTIONS_PER_MACHINE } from "../../src/core/ports/open-passes.ts";
import { PATIENCE, sh, startServer, test } from "../harness/index.ts";
import { get, installApp, open, openSocket, seen, serveApp, statusOf } from "./visitor.ts";

const share = (machine: Machine, port = 3000) => machine.url(port, { expires: "1h" });
const fallsAsleep = (machine: Machine) =>
  expect.poll(async () => (await machine.refresh()).state, PATIENCE).toBe("asleep");

test("the first request to an archived machine gets 200 from a slow service, a warming one and a systemd unit", async ({
  machine,
}) => {
  await installApp(machine);
  await machine.files.write(
    "/etc/systemd/system/app.service",
    "[Service]\nExecStart=python3 /root/app.py 3002\n[Install]\nWantedBy=multi-user.target\n",
  );
  await sh(machine, "systemctl enable app");
  await machine.archive();
  await machine.services.add("slow", "sleep 2; exec python3 app.py 3000", { port: 3000 });
  await machine.services.add("warming", "exec python3 app.py 3001 2", { port: 3001, readyPath: "/health" });
  const links = await Promise.all([3000, 3001, 3002].map((port) => share(machine, port)));
  expect(await machine.refresh()).toMatchObject({ state: "archived" });
  expect(await Promise.all([...links, ...links].map((link) => statusOf(link)))).toEqual(Array(6).fill(200));

  await machine.update({ autoResume: false });
  await machine.sleep();
  expect(await get(await share(machine))).toMatchObject({
    status: 409,
    text: expect.stringContaining("autoResume is off"),
  });
});

test("a port on which nothing ever listens gets a page that says what to do", async () => {
  await using server = await startServer({ config: { previewWait: 1 } });
  const machine = await server.berth.machines.create({ services: { web: { shell: "exit 1", port: 3001 } } });
  const [bare, failing] = await Promise.all([share(machine).then(get), share(machine, 3001).then(get)]);
  expect(bare).toMatchObject({
    status: 503,
    text: expect.stringMatching(/nothing listens on port 3000.*berth service add/s),
  });
  expect(failing).toMatchObject({ status: 503, text: expect.stringContaining("berth service logs MACHINE web") });
  await expect(machine.connect(3000)).rejects.toThrow("nothing listens on port 3000");
});

test("bodies arrive whole, events as they happen, and a slow reader holds the app back", async ({ machine }) => {
  await serveApp(machine);
  const url = await share(machine);
  const body = randomBytes(8 << 20);
  for (const headers of [{}, { "transfer-encoding": "chunked" }, { connection: "Upgrade", upgrade: "h2c" }]) {
    expect((await seen(url, { method: "POST", body, headers })).sha256).toBe(hash("sha256", body));
  }

  const early = await get(`${url}refuse`, { method: "POST", body, headers: { connection: "keep-alive" } });
  expect(early).toMatchObject({ status: 413, text: "too much" });

  const events = (await open(`${url}events`)).setEncoding("utf8");
  expect((await once(events, "data"))[0]).toContain("data: first");
  // The stream is flowing, and the last event may come before the command's result.
  const rest = events.toArray();
  await sh(machine, "touch go sent");
  expect((await rest).join("")).toContain("data: last");

  const download = await open(`${url}large`);
  await sleep(1500);
  expect((await machine.files.stat("sent")).size).toBeLessThan(64);
  await machine.sleep();
  expect(await download.reduce((bytes: number, piece: Buffer) => bytes + piece.length, 0)).toBe(128 << 20);
});

test("an app that misbehaves gets a clear error, and cannot hold connections without end", async ({ machine }) => {
  await serveApp(machine);
  const url = await share(machine);
  expect(await get(`${url}huge-headers`)).toMatchObject({ status: 502, text: expect.stringContaining("of headers") });
  expect(await get(`${url}garbage`)).toMatchObject({ status: 502, text: expect.stringContaining("valid HTTP") });
  await expect(get(`${url}cut`)).rejects.toThrow("aborted");

  const sockets = await Promise.all(Array.from({ length: CONNECTIONS_PER_MACHINE }, () => openSocket(url)));
  expect(await statusOf(url)).toBe(429);
  (await machine.connect(3000)).destroy();
  for (const { socket } of sockets) socket.terminate();
  await expect.poll(() => statusOf(url), PATIENCE).toBe(200);
});

test("requests keep a machine awake, idle connections do not, and a message wakes it", async ({ machine }) => {
  await serveApp(machine);
  const url = await share(machine);
  const [{ socket, echo }] = await Promise.all([openSocket(url), open(`${url}events`)]);
  await machine.update({ sleepAfter: 2 });
  for (let round = 0; round < 8; round++) {
    await sleep(500);
    expect(await machine.refresh()).toMatchObject({ state: "running" });
    await get(url);
  }

  using _pings = setInterval(() => socket.ping(), 200);
  await fallsAsleep(machine);
  await sleep(600);
  expect(await machine.refresh()).toMatchObject({ state: "asleep" });
  expect(await echo("wake up")).toBe("wake up");
  await fallsAsleep(machine);
  expect(await statusOf(url)).toBe(200);

  await machine.delete();
  await expect.poll(() => socket.readyState, PATIENCE).toBe(socket.CLOSED);
});
