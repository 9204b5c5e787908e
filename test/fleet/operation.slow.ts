// What docs/fleet.md tells an operator to do, and what it says of an outage. These wait for Nomad's own pauses.
import { symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { SAMPLES } from "../../deploy/trial/nomad.ts";
import { scratch } from "../clients/stand-in.ts";
import { ROOT, sh } from "../harness/index.ts";
import { allocations, PATIENCE, test, trueHosts } from "./fixtures.ts";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

test("a rolling update replaces every process under a command, which loses nothing", async ({ fleet, berth }) => {
  const dev = await berth.machines.create();
  const counter = await dev.commands.start("i=0; until [ -e done ]; do echo $((i++)); sleep 0.1; done; echo $i >count");
  const counted = Array.fromAsync(counter.output(), ({ data }) => Buffer.from(data).toString());
  const [release, file] = [`${fleet.hosts[0]?.home.root}/release`, join(scratch(), "database.url")];
  await symlink(ROOT, release);
  // As from a file, with its line break, and with no settings at all.
  const { Items } = JSON.parse(await fleet.nomad.run(["var", "get", "-out=json", "nomad/jobs/berth-server"]));
  await writeFile(file, `${Items.BERTH_DATABASE_URL}\n`);
  const { config_yaml: _, BERTH_DATABASE_URL: _url, ...rest } = Items;
  const items = Object.entries(rest).map(([key, value]) => `${key}=${String(value)}`);
  await fleet.nomad.run(["var", "put", "-force", "nomad/jobs/berth-server", `BERTH_DATABASE_URL=@${file}`, ...items]);

  for (const [job, ...flags] of [
    ["berth-host", `-var=release=${release}`],
    ["berth-server", `-var=release=${ROOT}`, "-var=revision=2"],
  ] as const) {
    const before = (await allocations(fleet, job)).map(({ ID }) => ID);
    // It returns when the deployment has succeeded.
    await fleet.nomad.run(["job", "run", ...flags, join(SAMPLES, "jobs", `${job}.nomad.hcl`)]);
    const replaced = async () => (await allocations(fleet, job)).map(({ ID }) => !before.includes(ID));
    await expect.poll(replaced, PATIENCE).toEqual([true, true]);
    await fleet.ready();
  }
  await sh(dev, "touch done");
  expect((await counted).join("").trimEnd()).toBe(await sh(dev, "seq 0 $(($(cat count) - 1))"));
});

test("an outage of PostgreSQL freezes machines, and they carry on after it with no host lost", async ({
  fleet,
  berth,
}) => {
  const dev = await berth.machines.create();
  const waiter = await dev.commands.start("until [ -e go ]; do sleep 0.1; done; echo survived");
  await fleet.postgres.stop("SIGQUIT");
  try {
    await expect.poll(() => trueHosts(fleet, dev), PATIENCE).toEqual({ [String(dev.host)]: "frozen" });
  } finally {
    await fleet.postgres.start();
  }
  await fleet.ready();
  await sh(dev, "touch go");
  expect(await waiter.result()).toMatchObject({ exitCode: 0, stdout: "survived\n" });
  expect(Object.values(await fleet.logs()).join("")).not.toContain("a host is lost");
});
