import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, ROOT, sh, test } from "../harness/index.ts";

test("the counter example installs from the mirrors, and its machines serve", async ({ server, berth }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  await cli.ok("env", "build", join(ROOT, "examples/counter"));
  onTestFinished(() => berth.environments.delete("counter"));
  const machine = await berth.machines.create({ environment: "counter" });
  await expect.poll(async () => (await machine.services.list().toArray())[0]?.state, PATIENCE).toBe("ready");
  expect(await sh(machine, "curl -s localhost:3000; curl -s localhost:3000")).toBe("visit 1\nvisit 2");
  // Only the step that installed packages could reach apt's mirror.
  expect((await machine.network.show()).allow).toEqual(["@npm"]);
});
