// Real Nomad, PostgreSQL and SeaweedFS, two API servers, and two hosts in network namespaces of their own.
import { randomUUID } from "node:crypto";
import { Berth, type Machine } from "@berth/sdk";
import { expect, vi } from "vitest";
import { nomadMembership } from "../../src/server/nomad/membership.ts";
import { cliWith } from "../clients/cli.ts";
import { sh, type TestServer } from "../harness/index.ts";
import { get } from "../previews/visitor.ts";
import { sshUser } from "../ssh/client.ts";
import { allocations, gatewayPid, hostsOf, PATIENCE, SMALL, test, trueHosts } from "./fixtures.ts";
import { listenBeside, SENDER, UPSTREAM_RULE } from "./upstream.ts";

// The first test waits for the fleet to start, and others for leases.
vi.setConfig({ testTimeout: 420_000, hookTimeout: 420_000 });

const statesOf = async (berth: Berth) =>
  Object.fromEntries((await berth.hosts.list().toArray()).map(({ name, state }) => [name, state]));
const BOOT = "stat -c %y /proc/1; cut -d' ' -f22 /proc/1/stat";

/** Resolves with the time of a snapshot, once that is in object storage. */
async function upload(berth: Berth, machine: Machine): Promise<string> {
  const { createdAt } = await machine.snapshot();
  await expect.poll(async () => (await berth.storage.report()).objects?.waiting, PATIENCE).toBe(0);
  return createdAt;
}

test("machines are spread over the hosts, and a drain in Nomad moves them with their files and addresses", async ({
  fleet,
  berth,
}) => {
  const machines = await Promise.all([1, 2, 3, 4].map(() => berth.machines.create()));
  expect(machines.map(({ host }) => String(host)).sort()).toEqual(["host-1", "host-1", "host-2", "host-2"]);
  const servers = (await fleet.servers()).map(({ url }) => new Berth({ url, apiKey: fleet.adminKey }));
  for (const machine of machines) {
    expect(await trueHosts(fleet, machine)).toEqual({ [String(machine.host)]: "running" });
    for (const server of servers) expect(await sh(server.machines.ref(machine.id), "hostname")).toBe(machine.name);
  }

  await Promise.all(machines.map((machine) => machine.delete()));
  const dev = await berth.machines.create({ image: SMALL });
  const [first, second] = hostsOf(fleet, dev.host);
  const sum = await sh(dev, "head -c 3000000 /dev/urandom >data; sha256sum data | tee index.html");
  await dev.services.add("web", ["httpd", "-f", "-p", "3000", "-h", "/root"], { port: 3000 });
  const link = await dev.url(3000);
  // It checks the host key strictly, at the port that the API names.
  const user = await sshUser({ berth } as TestServer, dev);
  async function expectOn({ name }: { name: string }): Promise<void> {
    expect(await user.sh("ssh m sha256sum data")).toBe(sum);
    expect(await get(link)).toMatchObject({ status: 200, text: `${sum}\n` });
    expect(await dev.refresh()).toMatchObject({ id: dev.id, host: name, state: "running" });
    expect(await trueHosts(fleet, dev)).toEqual({ [name]: "running" });
  }
  await expectOn(first);
  await berth.hosts.move(dev.id, { to: second.name });
  await expectOn(second);

  const node = (await allocations(fleet, "berth-host")).find(({ NodeName }) => NodeName === second.name)?.NodeID ?? "";
  await fleet.nomad.run(["node", "eligibility", "-disable", node]);
  await expect.poll(() => statesOf(berth), PATIENCE).toMatchObject({ [second.name]: "unhealthy" });
  await expect(berth.hosts.list().toArray()).resolves.toMatchObject([{ draining: false }, { draining: false }]);
  await fleet.nomad.run(["node", "drain", "-enable", "-detach", "-deadline=1h", node]);
  await expect.poll(() => dev.refresh(), PATIENCE).toMatchObject({ host: first.name, state: "running" });
  await expectOn(first);
  await fleet.nomad.run(["node", "drain", "-disable", node]);
  await expect.poll(() => statesOf(berth), PATIENCE).toMatchObject({ [second.name]: "ready" });
});

test("an API server and a host's process are killed under load, Nomad brings them back, and no work is lost or repeated", async ({
  fleet,
  berth,
}) => {
  const machines = await Promise.all([1, 2].map(() => berth.machines.create()));
  const [dev] = machines as [Machine, Machine];
  const boots = await Promise.all(machines.map((machine) => sh(machine, BOOT)));
  const gateways = await Promise.all(fleet.hosts.map(gatewayPid));
  const counter = await dev.commands.start(
    "i=0; until [ -e done ]; do echo $((i++)); sleep 0.05; done; echo $i >count",
  );
  const counted = Array.fromAsync(counter.output(), ({ data }) => Buffer.from(data).toString());
  const sent = machines.map((): string[] => []);
  let loading = true;
  const load = Promise.allSettled(
    [0, 1, 0, 1].map(async (index) => {
      // A connection of its own, so that the balancer gives both servers work.
      const machine = new Berth({ url: fleet.url, apiKey: fleet.adminKey }).machines.ref(machines[index]?.id ?? "");
      while (loading) {
        const line = randomUUID();
        expect(await sh(machine, `echo ${line} >>lines; sleep 0.2; echo ${line}`)).toBe(line);
        sent[index]?.push(line);
      }
    }),
  );
  async function expectProgress(): Promise<void> {
    const before = sent.map((lines) => lines.length);
    await expect.poll(() => sent.every((lines, index) => lines.length > (before[index] ?? 0) + 2), PATIENCE).toBe(true);
  }

  try {
    for (const [job, task] of [
      ["berth-server", "server"],
      ["berth-host", "host"],
    ] as const) {
      await expectProgress();
      const victim = (await allocations(fleet, job)).find(({ NodeName }) => ["hub", dev.host].includes(NodeName));
      await fleet.nomad.run(["alloc", "signal", "-s", "SIGKILL", victim?.ID ?? ""]);
      await expect
        .poll(
          async () => (await allocations(fleet, job)).find(({ ID }) => ID === victim?.ID)?.TaskStates[task],
          PATIENCE,
        )
        .toMatchObject({ State: "running", Restarts: (victim?.TaskStates[task]?.Restarts ?? 0) + 1 });
      await fleet.ready();
    }
    await expectProgress();
  } finally {
    loading = false;
    expect((await load).filter(({ status }) => status === "rejected")).toEqual([]);
  }

  for (const [index, machine] of machines.entries()) {
    expect((await sh(machine, "cat lines")).split("\n").sort()).toEqual(sent[index]?.sort());
    expect(await sh(machine, BOOT)).toBe(boots[index]);
  }
  await sh(dev, "touch done");
  expect((await counted).join("").trimEnd()).toBe(await sh(dev, "seq 0 $(($(cat count) - 1))"));
  expect(await Promise.all(fleet.hosts.map(gatewayPid))).toEqual(gateways);
});

// Before the tests that take a host away, which Nomad may notice only after they have ended.
test("Nomad refuses a stranger, and its silence makes no host look lost", async ({ fleet, berth }) => {
  const { signal } = new AbortController();
  const membership = nomadMembership(fleet.nomad.env);
  expect(await membership.members(signal)).toEqual(
    fleet.hosts.map(({ name, address }) => ({ name, address: `${address}:7424`, healthy: true, draining: false })),
  );
  const refused = (env: Record<string, string>) => nomadMembership({ ...fleet.nomad.env, ...env }).members(signal);
  await expect(refused({ NOMAD_TOKEN: "" })).rejects.toMatchObject({ code: "permission_denied" });
  await expect(refused({ NOMAD_CACERT: "" })).rejects.toThrow(/certificate/);

  const complaints = async () =>
    Object.values(await fleet.logs()).map((text) => text.split("cannot tell which hosts there are").length);
  const before = await complaints();
  await fleet.nomadServer.powerOff();
  await expect.poll(() => membership.members(signal).catch(({ code }) => code), PATIENCE).toBe("unavailable");
  // Both API servers have noticed.
  await expect
    .poll(async () => (await complaints()).filter((count, index) => count > (before[index] ?? 0)).length, PATIENCE)
    .toBe(2);
  expect(await statesOf(berth)).toEqual({ "host-1": "ready", "host-2": "ready" });
  expect(await sh(await berth.machines.create(), "echo ok")).toBe("ok");
});

test("the machine of a host that died comes back from its last upload, when asked, and says how old that is", async ({
  fleet,
  berth,
}) => {
  const dev = await berth.machines.create({ name: "dev", image: SMALL });
  const [dead, alive] = hostsOf(fleet, dev.host);
  await sh(dev, "echo uploaded >note");
  const uploadedAt = await upload(berth, dev);
  await sh(dev, "echo later >note");
  await dead.powerOff();

  await expect.poll(() => dev.refresh(), PATIENCE).toMatchObject({ state: "failed" });
  expect(await statesOf(berth)).toEqual({ [dead.name]: "lost", [alive.name]: "ready" });
  expect((await dev.refresh()).reason).toContain(dead.name);
  const impatient = new Berth({ url: fleet.url, apiKey: fleet.adminKey, retry: { outage: 0 } }).machines.ref("dev");
  await expect(impatient.exec("true")).rejects.toMatchObject({ hint: expect.stringContaining("berth recover") });
  expect(await trueHosts(fleet, dev)).toEqual({});

  const cli = cliWith({ BERTH_URL: fleet.url, BERTH_API_KEY: fleet.adminKey });
  expect(await cli.run("recover", "dev")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(`running on ${alive.name}, as it was at ${uploadedAt} \\(\\d.* ago\\)`),
  });
  expect(await sh(dev, "cat note")).toBe("uploaded");
  await dead.powerOn();
  await fleet.ready();
  expect(await trueHosts(fleet, dev)).toEqual({ [alive.name]: "running" });
});

test("a host that is cut off falls silent before its machine runs elsewhere, and its newer disk is kept", async ({
  fleet,
  berth,
}) => {
  const heard = await listenBeside(fleet.hosts);
  const dev = await berth.machines.create({ image: SMALL, allow: [UPSTREAM_RULE], autoRecover: true });
  const [cut, other] = hostsOf(fleet, dev.host);
  const bothWays = ({ name }: { name: string }) => expect.arrayContaining([`${name} kept`, `${name} new`]);
  await dev.services.add("sender", ["bash", "-c", SENDER]);
  await sh(dev, "echo uploaded >note");
  await upload(berth, dev);
  await sh(dev, "echo newer >note");

  await cut.cut();
  heard.length = 0;
  const seen = new Set<string>();
  const look = async () => {
    const where = await trueHosts(fleet, dev);
    seen.add(`${where[cut.name]} ${where[other.name]}`);
    return heard;
  };
  // The cut itself does not silence it.
  await expect.poll(look, PATIENCE).toEqual(bothWays(cut));
  await expect.poll(look, PATIENCE).toEqual(bothWays(other));
  expect(await trueHosts(fleet, dev)).toEqual({ [cut.name]: "frozen", [other.name]: "running" });
  expect(await sh(dev, "cat note")).toBe("uploaded");

  await cut.mend();
  const rescued = async () => {
    await look();
    return (await dev.snapshots().toArray()).find(({ name }) => name?.startsWith(`lost-${cut.name}-`));
  };
  await expect.poll(rescued, PATIENCE).toBeDefined();
  expect(await trueHosts(fleet, dev)).toEqual({ [other.name]: "running" });
  expect(seen).not.toContain("running running");
  const senders = heard.map((line) => line.split(" ")[0]);
  expect(senders.filter((name, index) => name !== senders[index - 1])).toEqual([cut.name, other.name]);
  expect(await sh(await berth.machines.create({ from: (await rescued())?.id }), "cat note")).toBe("newer");
});
