import { expect } from "vitest";
import { PATIENCE, sh } from "../harness/index.ts";
import type { Tier } from "./fixtures.ts";

export function disks({ test, can }: Tier): void {
  test("a snapshot has what was not synced, and its forks and rollbacks go their own ways", async ({ server, dev }) => {
    await sh(dev, "echo one > /tmp/mine; chown user /tmp/mine; rm /etc/issue; cat /etc/machine-id > id");
    await dev.snapshot("one");
    await sh(dev, "echo two >> /tmp/mine");
    expect(await dev.diff({ path: "/tmp" }).toArray()).toMatchObject([{ path: "/tmp/mine" }]);
    const elsewhere = server.berth.machines.create({ from: "dev@one", isolation: "container" });
    if (can.portable)
      await elsewhere.then(async (other) => sh(other, "grep -qx one /tmp/mine").then(() => other.delete()));
    else await expect(elsewhere).rejects.toMatchObject({ code: "unsupported", field: "isolation" });

    const [fork = dev] = await dev.fork({ name: "cold" });
    const look = "echo $(hostname) $(cat /tmp/mine) $(stat -c %U /tmp/mine); test ! -e /etc/issue";
    expect(await sh(fork, `${look}; ! cmp -s id /etc/machine-id`)).toBe("cold one two user");
    await sh(fork, "echo three >> /tmp/mine");
    await fork.rollback("one");
    expect(await sh(fork, look)).toBe("cold one user");
    expect(await sh(dev, look)).toBe("dev one two user");
  });

  test("the timeline has its commands, and the files and programs that the tier lets the host see", async ({ dev }) => {
    await sh(dev, "tac </dev/null > /root/for-the-timeline");
    const kinds = async () =>
      (await dev.timeline.list().toArray())
        .filter(({ data }) => /for-the-timeline|bin\/tac/.test(JSON.stringify(data)))
        .map(({ kind }) => kind);
    const expected = [
      "command.started",
      "command.ended",
      ...(can.changedFiles ? ["file.changed"] : []),
      ...(can.programs ? ["program.started"] : []),
    ];
    await expect.poll(async () => new Set(await kinds()), PATIENCE).toEqual(new Set(expected));
  });

  test("an archive keeps the disk and interrupts commands", async ({ dev }) => {
    await sh(dev, "echo kept > /tmp/kept; echo lost > /run/lost");
    const command = await dev.commands.start("sleep 600");
    await dev.archive();
    expect(await command.wait()).toMatchObject({ state: "interrupted", reason: "the machine was archived" });
    expect(await sh(dev, "cat /tmp/kept; test ! -e /run/lost")).toBe("kept");
  });
}
