// The pool of machines that are booted ahead.
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { cgroupAt, findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { traces, trueState } from "../harness/host.ts";
import { PATIENCE, sh, type TestServer, testWith } from "../harness/index.ts";

const test = testWith({ config: { readyMachines: 2 }, remote: false, database: "sqlite" });

/** Their ids, once the pool is full. */
async function ready(server: TestServer): Promise<string[]> {
  const marked = async () => (await readdir(join(server.home.pool, "unclaimed"))).map((name) => name.split(".")[0]);
  await expect
    .poll(async () => (await server.fetch("/metrics")).text(), PATIENCE)
    .toContain("\nberth_ready_machines 2\n");
  await expect.poll(marked, PATIENCE).toHaveLength(2);
  return (await marked()) as string[];
}

test("a machine from the pool is what was asked for, and cannot be told from one that was booted for it", async ({
  server,
  berth,
}) => {
  await berth.secrets.set("token", { value: "a-value-that-stays-outside", hosts: ["api.example.test"] });
  const wanted = {
    cpus: 1,
    pids: 300,
    disk: "64M",
    env: { COLOUR: "teal" },
    secrets: ["TOKEN=token"],
    services: { tick: { shell: "touch /root/ticked; exec sleep infinity" } },
  };
  const waiting = await ready(server);
  expect(await berth.machines.list().toArray()).toEqual([]);
  const pooled = await berth.machines.create({ name: "pooled", ...wanted });
  const booted = await berth.machines.create({ name: "booted", ...wanted, memory: "1G" });
  expect(waiting).toContain(pooled.id);
  expect(await sh(booted, "df --output=size /dev/shm | tail -1")).toMatch(/^ *524288$/);

  async function view(machine: Machine) {
    const seen = await sh(
      machine,
      `systemctl is-system-running --wait; hostname; cat /etc/hostname /etc/hosts; hostnamectl hostname; nproc
      echo $COLOUR \${TOKEN:+placeholder}; berth checkpoint save '{}' >/dev/null; until [ -e /root/ticked ]; do sleep 0.1; done
      getent hosts api.example.test >/dev/null; grep -rl unclaimed /etc || true
      head -c 100M /dev/zero >/root/big 2>/dev/null || echo full; rm /root/big; sync -f /root`,
    );
    const { roots } = await findCgroupLayout();
    const pids = await readFile(join(roots.pids, `berth-${server.home.tag}`, machine.id, "pids.max"), "utf8");
    const events = () => machine.timeline.list({ kind: ["file"] }).toArray();
    await expect.poll(async () => JSON.stringify(await events()), PATIENCE).toContain("/root/ticked");
    const lifecycle = (await machine.timeline.list({ kind: ["machine"] }).toArray()).map(({ kind }) => kind);
    return { seen: seen.replaceAll(machine.name, "NAME"), pids, lifecycle };
  }
  const [one, other] = await Promise.all([view(pooled), view(booted)]);
  expect(one).toEqual(other);
  expect(one.seen).toMatch(/^running\nNAME\nNAME\n.*\nNAME\n1\nteal placeholder\nfull$/s);
  expect(one.pids).toBe("300\n");
});

test("each is used once, more are booted on demand, and a refused create uses none", async ({ server, berth }) => {
  const first = await ready(server);
  const made = await Promise.all([1, 2, 3].map(() => berth.machines.create()));
  expect(made.map(({ id }) => id)).toEqual(expect.arrayContaining(first));
  const ids = await Promise.all(made.map((machine) => sh(machine, "touch /root/used; cat /etc/machine-id")));
  expect(new Set(ids).size).toBe(3);
  await Promise.all(made.map((machine) => machine.delete()));

  const second = await ready(server);
  expect(second.filter((id) => made.some((machine) => machine.id === id))).toEqual([]);
  await sh(await berth.machines.create({ name: "taken" }), "[ ! -e /root/used ]");
  const third = await ready(server);
  await expect(berth.machines.create({ name: "taken" })).rejects.toMatchObject({ code: "already_exists" });
  expect((await berth.storage.prune()).removed).toEqual([]);
  expect(await ready(server)).toEqual(third);
});

test("what it used while it waited is charged to nobody", async ({ server, berth }) => {
  const waiting = await ready(server);
  const layout = await findCgroupLayout();
  const cpuOf = (id: string) => cgroupAt(layout, `berth-${server.home.tag}/${id}`).cpuSeconds();
  const before = await Promise.all(waiting.map(cpuOf));
  const { id } = await berth.machines.create();
  await server.crash();
  const { total } = await berth.usage.report({ machine: id });
  expect(total.cpuSeconds).toBeGreaterThan(0);
  expect(total.cpuSeconds).toBeLessThanOrEqual((await cpuOf(id)) - (before[waiting.indexOf(id)] as number));
});

test("one that dies is replaced, and a create that comes first still gets a machine", async ({ server, berth }) => {
  const doomed = await ready(server);
  const layout = await findCgroupLayout();
  for (const id of doomed) await cgroupAt(layout, `berth-${server.home.tag}/${id}`).destroy();
  expect(await sh(await berth.machines.create({ name: "after" }), "hostname")).toBe("after");
  await expect.poll(async () => (await ready(server)).filter((id) => doomed.includes(id)), PATIENCE).toEqual([]);
});

test("a crash in the middle of a claim loses nothing, leaves nothing, and a retry makes no second machine", async ({
  server,
  berth,
}) => {
  const waiting = await ready(server);
  const create = () => server.fetch("/v1/machines", { json: {}, headers: { "idempotency-key": "once" } });
  const { id, name } = await (await create()).json();
  expect(waiting).toContain(id);
  await sh(await berth.machines.get(id), "echo kept >/root/work");
  const left = await ready(server);

  // As if the server had died just after it wrote the row.
  await server.stop("SIGKILL");
  const database = new DatabaseSync(server.home.database);
  database.exec("update requests set answer = null; update machines set state = 'starting'");
  const diskId = String(database.prepare("select diskId from machines").get()?.diskId);
  database.close();
  await writeFile(join(server.home.pool, "unclaimed", `${id}.${diskId}`), "");
  await server.start();

  expect(await (await create()).json()).toMatchObject({ id, name, state: "running" });
  expect(await berth.machines.list().toArray()).toHaveLength(1);
  expect(await sh(await berth.machines.get(id), "cat /root/work")).toBe("kept");
  for (const spare of left) expect(await trueState(server, spare)).toBe("archived");
  expect(server.log()).not.toContain("the database does not know");

  await (await berth.machines.get(id)).delete();
  await ready(server);
  await server.stop("SIGTERM");
  expect(await traces(server)).toEqual([]);
  await server.start();
});
