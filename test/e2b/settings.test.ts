// An operator who chose gVisor, an open network and public ports.
import { Sandbox } from "e2b";
import { expect } from "vitest";
import { PATIENCE, testWith } from "../harness/index.ts";
import { pointClientsAt, run } from "./clients.ts";

const e2b = { isolation: "gvisor", openNetwork: true, publicPorts: true, allow: ["a.example.test"] } as const;
const test = testWith({ database: "postgres", runtimes: true, config: { e2b } });

test("on a tier that can save memory, a pause, a fork and a snapshot keep processes", async ({ server, berth }) => {
  await pointClientsAt(server);
  const sandbox = await Sandbox.create();
  const infoOf = ({ sandboxId }) => berth.machines.get(sandboxId);
  const networkOf = async ({ sandboxId }) => (await berth.machines.get(sandboxId)).network.show();
  expect(await infoOf(sandbox)).toMatchObject({ isolation: "gvisor" });
  expect(await networkOf(sandbox)).toMatchObject({ mode: "open", allow: ["a.example.test"] });
  expect(await sandbox.getInfo()).toMatchObject({ allowInternetAccess: true, network: { allowPublicTraffic: true } });
  await sandbox.updateNetwork({ allowInternetAccess: false });
  expect(await networkOf(sandbox)).toMatchObject({ mode: "closed", allow: [] });
  await sandbox.files.write("f", "x");
  expect(await sandbox.files.getInfo("f")).toMatchObject({ owner: "user" });
  await expect(sandbox.files.write("f", "y", { metadata: { a: "b" } })).rejects.toThrow(/gvisor tier cannot/);

  const script = 'echo $$; read -r word; echo "$word $GIVEN"';
  const options = { background: true, stdin: true, timeoutMs: 0, envs: { GIVEN: "kept" } };
  const reader = await sandbox.commands.run(script, options);
  await expect.poll(() => reader.stdout, PATIENCE).toBe(`${reader.pid}\n`);
  await sandbox.pause();
  expect(await infoOf(sandbox)).toMatchObject({ state: "archived", live: true });
  await sandbox.connect();
  const [fork] = await sandbox.fork();
  const { snapshotId } = await sandbox.createSnapshot();
  expect(snapshotId).toMatch(/:default$/);
  for (const [word, copy] of Object.entries({ sandbox, fork, restored: await Sandbox.create(snapshotId) })) {
    const handle = await copy.commands.connect(reader.pid);
    await handle.sendStdin(`${word}\n`);
    expect((await handle.wait()).stdout).toBe(`${word} kept\n`);
  }
  expect((await reader.wait()).stdout).toBe(`${reader.pid}\nsandbox kept\n`);

  await fork.commands.run("sleep 600", { background: true });
  await fork.pause();
  await fork.connect({ onResume: "reboot" });
  expect([await fork.commands.list(), await run(fork, "cat f")]).toEqual([[], "x"]);
});

test("an environment is a template, and its limits on the network hold", async ({ server, berth }) => {
  await pointClientsAt(server);
  await berth.environments.build({
    name: "shop",
    setup: ["echo built >/built"],
    allow: ["b.example.test"],
    env: { A: "1" },
  });
  const sandbox = await Sandbox.create("shop", { allowInternetAccess: true });
  expect(await run(sandbox, "echo $A $(cat /built)")).toBe("1 built");
  expect(await (await berth.machines.get(sandbox.sandboxId)).network.show()).toMatchObject({ mode: "allowlist" });

  await run(sandbox, "sed -i /^user:/d /etc/passwd", { user: "root" });
  const { snapshotId } = await sandbox.createSnapshot({ mode: "filesystem" });
  expect(await run(await Sandbox.create(snapshotId), "whoami")).toBe("root");
});
