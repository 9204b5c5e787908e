import { Berth } from "@berth/sdk";
import { expect, onTestFinished } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh } from "../harness/index.ts";
import { createOutside, curl } from "../network/outside.ts";

const { test, host } = await createOutside();
const burn = (seconds: number) => `python3 -c 'import time\nwhile time.process_time() < ${seconds}: pass'`;

test("usage is counted once across crashes and boots, stops at rest, and outlives its machine", async ({
  server,
  berth,
}) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  await cli.ok("prices", "--cpu-hour", "3600", "--currency", "EUR");
  const dev = await berth.machines.create({ name: "dev", labels: { team: "=red" }, allow: [host("api")] });
  const used = async () => (await berth.usage.report({ machine: "dev" })).total;
  await sh(dev, `systemctl is-system-running --wait || :; head -c 8M /dev/urandom >data; sync data`);
  await curl(dev, `--data-binary @data -o /dev/null http://${host("api")}/digest`);
  const work = await dev.commands.start(burn(0.5));
  await used();
  await server.crash();
  await work.wait();
  await server.crash();

  expect((await cli.json("top")).machines).toMatchObject([{ name: "dev", state: "running" }]);
  await dev.sleep();
  const [asleep, { cpuSeconds }] = [await used(), await dev.stats()];
  expect(asleep.cpuSeconds).toBeCloseTo(cpuSeconds, 2);
  expect(asleep.cost).toBeCloseTo(cpuSeconds, 2);
  expect(asleep.memoryByteSeconds).toBeGreaterThan(MiB);
  expect(Math.round(asleep.trafficBytes / MiB)).toBe(8);
  await server.crash();
  const later = await used();
  expect(later.storedByteSeconds).toBeGreaterThan(asleep.storedByteSeconds);
  for (const measure of ["cpuSeconds", "memoryByteSeconds", "trafficBytes"] as const)
    expect(later[measure]).toBeCloseTo(asleep[measure], 2);

  // What a boot used since its last reading is not lost with it.
  await dev.update({ labels: { team: "blue" } });
  await sh(dev, burn(0.3));
  await dev.restart();
  await sh(dev, burn(0.3));
  await dev.delete();
  const { items, total } = await berth.usage.report({ by: "label:team" });
  const cpuOf = (team: string) => items.find(({ key }) => key === team)?.cpuSeconds;
  expect(cpuOf("=red")).toBeCloseTo(cpuSeconds, 2);
  expect(cpuOf("blue")).toBeGreaterThan(0.6);
  expect((await berth.usage.report({ by: "task" })).items).toMatchObject([
    { key: dev.taskId, cost: expect.closeTo(total.cost) },
  ]);
  expect((await used()).storedByteSeconds).toBeCloseTo(total.storedByteSeconds, 0);
  const { points } = await berth.usage.series({ since: "1h" });
  expect(points.reduce((sum, point) => sum + point.cost, 0)).toBeCloseTo(total.cost);
  const told = await berth.timeline.list({ machine: dev.id, kind: "usage" }).toArray();
  expect(told.reduce((sum, { data }) => sum + Number(data.cost), 0)).toBeCloseTo(total.cost);

  expect(await cli.ok("usage", "dev")).toMatch(new RegExp(`^dev +${dev.id} .* EUR$`, "m"));
  expect(await cli.ok("usage", "--by", "label:team", "--csv")).toMatch(
    /^label:team,cpuSeconds,[\s\S]*^'=red,[\d.,]+,EUR/m,
  );
});

test("a project is held to its quota and its budget, and sees only its own usage", async ({ server, berth }) => {
  await berth.projects.create({ name: "web" });
  const operator = new Berth({ url: server.url, apiKey: server.adminKey, project: "web" });
  const web = new Berth({ url: server.url, apiKey: (await berth.keys.create({ project: "web", scope: "admin" })).key });
  onTestFinished(async () => {
    for await (const machine of web.machines.list()) await machine.delete();
    await berth.projects.delete("web");
  });
  const refused = (words: string) => ({ code: "quota_exceeded", message: expect.stringContaining(words) });
  for (const asked of [
    () => web.usage.setQuota({ budget: null }),
    () => web.usage.setPrices({ cpuHour: 0 }),
    () => web.usage.report({ allProjects: true }),
  ])
    await expect(asked()).rejects.toMatchObject({ code: "forbidden" });

  await operator.usage.setQuota({ machines: 2, memory: "300M" });
  const racing = await Promise.allSettled(["a", "b"].map((name) => web.machines.create({ name, memory: "256M" })));
  expect(racing.filter(({ status }) => status === "rejected")).toMatchObject([
    { reason: refused("may have 300 MiB of memory") },
  ]);
  const [first] = await web.machines.list().toArray();
  await expect(first!.update({ memory: "512M" })).rejects.toMatchObject(refused("needs 512 MiB"));
  await first!.archive();
  const second = await web.machines.create({ memory: "256M" });
  await expect(first!.resume()).rejects.toMatchObject(refused("memory"));
  await expect(second.fork()).rejects.toMatchObject(refused("limit of 2 machines"));

  await berth.usage.setPrices({ cpuHour: 3600 });
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey, BERTH_PROJECT: "web" });
  await operator.usage.setQuota({ budget: (await web.usage.quota()).used.budget + 0.2 });
  const work = await second.commands.start(`${burn(0.3)}; sleep 600`);
  await expect.poll(async () => (await web.usage.report()) && (await second.refresh()).state, PATIENCE).toBe("asleep");
  expect(second.reason).toBe("its project has spent its budget");
  await expect(second.exec("true")).rejects.toMatchObject(refused("has spent its budget"));
  expect(await cli.ok("quota", "--budget", "none")).toMatch(/^machines +2 +2$/m);
  await sh(second, "true");
  expect((await work.refresh()).state).toBe("running");

  expect((await web.usage.report({ by: "project" })).items).toMatchObject([{ name: "web" }]);
  expect((await berth.usage.report({ by: "project" })).items.map(({ name }) => name)).not.toContain("web");
  expect((await berth.usage.report({ by: "project", allProjects: true })).items.map(({ name }) => name)).toContain(
    "web",
  );
});
