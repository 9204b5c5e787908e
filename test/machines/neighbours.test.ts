// One machine takes all that it may of something, while the server and another machine go on answering.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Command, Machine } from "@berth/sdk";
import { expect } from "vitest";
import { LIMITS } from "../../src/contract/limits.ts";
import { MiB } from "../../src/contract/units.ts";
import { LIMITS as GATEWAY_LIMITS } from "../../src/gateway/limits.ts";
import { logsIn } from "../../src/host/commands/segments.ts";
import { networkLayout } from "../../src/host/network/layout.ts";
import { memoryOf, oomKills, traces } from "../harness/host.ts";
import { PATIENCE, sh, type TestServer } from "../harness/index.ts";
import { createOutside, curl, PORTS } from "../network/outside.ts";
import { FLOOD_BYTES, LOADS, reportOf, SMALL } from "./loads.ts";

const { test, host, upstreams } = await createOutside();
const api = host("api");

const descriptorsOf = async (pid: number) => (await readdir(`/proc/${pid}/fd`)).length;

/** `atLimit` checks that the load has met its limit. The load is still on when its machine is archived. */
async function withstand(
  server: TestServer,
  load: string[],
  atLimit: (load: { report: string; greedy: Machine; command: Command }) => Promise<unknown>,
): Promise<void> {
  const create = () => server.berth.machines.create({ ...SMALL, allow: [api, `${api}:${PORTS.greeter}`] });
  const greedy = await create();
  await sh(greedy, "systemctl is-system-running --wait");
  const [memory, descriptors] = [await memoryOf(server.pid()), await descriptorsOf(server.pid())];

  const command = await greedy.commands.start(load);
  await expect.poll(() => reportOf(greedy), PATIENCE).not.toBe("");
  await atLimit({ report: await reportOf(greedy), greedy, command });
  const neighbour = await create();
  expect(await sh(neighbour, "head -c 4M /dev/urandom > file; sync file; wc -c < file")).toBe(`${4 * MiB}`);
  expect(await curl(neighbour, `http://${api}/`)).toBe("hello 200");
  await neighbour.delete();
  expect((await command.refresh()).state).toBe("running");
  expect((await memoryOf(server.pid())) - memory).toBeLessThan(FLOOD_BYTES * 0.7);
  expect((await descriptorsOf(server.pid())) - descriptors).toBeLessThan(100);

  expect((await greedy.archive()).state).toBe("archived");
  expect(await sh(greedy, "echo back")).toBe("back");
  await greedy.delete();
  await expect.poll(() => traces(server), PATIENCE).toEqual([]);
}

test("a machine that forks without end", ({ server, berth: _ }) =>
  withstand(server, LOADS.forks, async ({ report, greedy }) => {
    expect(report).toBe("Resource temporarily unavailable");
    // The kernel counts a fork for a moment before it refuses it.
    expect((await greedy.stats()).pids).toBeLessThanOrEqual(SMALL.pids * 2);
  }));

test("a machine that eats memory", ({ server, berth: _ }) =>
  withstand(server, LOADS.memory, async ({ report, greedy }) => {
    expect(report).toMatch(/^137/);
    expect(await oomKills(server, greedy.id)).toBeGreaterThan(0);
  }));

test("a machine that fills its disk", ({ server, berth: _ }) =>
  withstand(server, LOADS.disk, async ({ report }) => expect(report).toContain("Disk quota exceeded")));

test("a machine that floods its output", ({ server, berth: _ }) =>
  withstand(server, LOADS.output, async ({ command }) => {
    const segments = await readdir(join(logsIn(server.home.commandLogs), command.id));
    expect(Math.max(...segments.map(Number))).toBeGreaterThan(FLOOD_BYTES * 0.8);
    // The head, the tail, and the one that is being written.
    expect(segments.length).toBeLessThanOrEqual(2 + LIMITS.logTailBytes / LIMITS.logHeadBytes);
  }));

test("a machine that opens thousands of connections", async ({ server, berth: _ }) => {
  const gateway = Number(await readFile(networkLayout(server.home).pidFile, "utf8"));
  const before = await descriptorsOf(gateway);
  await withstand(server, LOADS.connections(api, PORTS.greeter), async ({ report }) => {
    expect(Number(report)).toBe(GATEWAY_LIMITS.connections);
    expect((await descriptorsOf(gateway)) - before).toBeLessThan(2 * GATEWAY_LIMITS.connections + 100);
  });
  await expect.poll(upstreams.openConnections, PATIENCE).toBe(0);
  await expect.poll(() => descriptorsOf(gateway), PATIENCE).toBeLessThan(before + 10);
});
