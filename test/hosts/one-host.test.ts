import { hostname } from "node:os";
import { expect } from "vitest";
import { test } from "../harness/index.ts";

test("a server that runs its machines itself lists its own host, and says that it has no other", async ({
  berth,
  machine,
}) => {
  expect(await berth.hosts.list().toArray()).toMatchObject([
    { name: hostname(), address: null, state: "ready", machines: 1, running: 1, memoryPromised: machine.memory },
  ]);
  expect(machine.host).toBeNull();
  for (const refused of [
    () => berth.hosts.drain(hostname()),
    () => berth.hosts.move(machine.id),
    () => machine.recover(),
  ])
    await expect(refused()).rejects.toMatchObject({
      code: "unsupported",
      message: expect.stringContaining("only its own host"),
    });
  await expect(berth.hosts.get("other")).rejects.toMatchObject({ code: "not_found" });
});
