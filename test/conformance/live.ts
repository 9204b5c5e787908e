import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Command, Machine } from "@berth/sdk";
import { expect } from "vitest";
import { PATIENCE, sh } from "../harness/index.ts";
import { curl, SECRET } from "../network/outside.ts";
import { get } from "../previews/visitor.ts";
import { add, running, soFar, startCounter, type Tier } from "./fixtures.ts";

/** In order: each test goes on with the counter that the first one starts. */
export function live({ test, can, host, lastAuthorization }: Tier): void {
  if (!can.live) {
    test("--live is an error that names the tiers that have it", async ({ dev }) => {
      for (const verb of ["snapshot", "fork", "archive"] as const) {
        await expect(dev[verb]({ live: true })).rejects.toMatchObject({
          code: "unsupported",
          message: expect.stringContaining("gvisor or microvm"),
        });
      }
      expect((await dev.refresh()).state).toBe("running");
    });
    return;
  }
  let counter: Command;

  test("a counter and a server that live only in memory are forked three ways, and diverge", async ({
    server,
    dev,
  }) => {
    await server.berth.secrets.set("held", { value: SECRET, hosts: [host("www")] });
    await dev.secrets.grant("held", { variable: "HELD" });
    // Saved memory counts against it, and a VM's includes its cache.
    await dev.update({ disk: "4G" });
    // Or it would boot in each fork, which is slow under emulation.
    if (can.systemd) await dev.exec("systemctl is-system-running --wait");
    counter = await startCounter(dev);
    const shell = await dev.commands.start("PS1='> ' exec bash --norc", { tty: true });
    await shell.write("word=before; echo set-$word\n");
    await expect.poll(() => soFar(shell), PATIENCE).toContain("set-before");
    expect(await add(dev, 100)).toBe(100);

    const forks = await dev.fork({ name: "try", count: 3, live: true });
    expect(forks.map((fork) => fork.reason)).toEqual([null, null, null]);
    const all = [dev, ...forks];
    expect(await Promise.all(all.map((machine, n) => add(machine, n + 1)))).toEqual([101, 102, 103, 104]);
    const ids = new Set<string>();
    for (const [n, machine] of all.entries()) {
      const [copy = counter, terminal = shell] = await running(machine);
      expect(await soFar(copy)).toBe(`up\n100\n${101 + n}\n`);
      await terminal.write("echo $word-$(hostname)\n");
      await expect.poll(() => soFar(terminal), PATIENCE).toMatch(new RegExp(`set-before[^]*before-${machine.name}`));
      ids.add(copy.id).add(await sh(machine, "cat /etc/machine-id"));
    }
    expect(ids.size).toBe(8);

    const [fork = dev] = forks;
    const [copy = counter, terminal = shell] = await running(fork);
    expect((await get(new URL("/0", await fork.url(8000, { public: true })))).text).toBe("102");
    expect(await curl(fork, `-H "Authorization: $HELD" https://${host("www")}/`)).toMatch(/ 200$/);
    expect(lastAuthorization()).toBe(SECRET);
    // Its key is not run again, and a kill takes the copy alone.
    expect((await startCounter(fork)).id).toBe(copy.id);
    expect(await terminal.kill()).toMatchObject({ exitCode: 137 });
    await shell.write("exit 3\n");
    expect((await shell.wait()).exitCode).toBe(3);
  });

  test("in ten forks the clock is right before the first command, and the random bytes all differ", async ({
    server,
    dev,
  }) => {
    const snapshot = await dev.snapshot({ name: "warm", live: true });
    expect(snapshot.live).toBe(true);
    // A clock that went on from the snapshot would be behind by more than this.
    await new Promise((resolve) => setTimeout(resolve, 1500));
    const read = async (machine: Machine) => {
      const before = Date.now();
      const [time, ...random] = (await sh(machine, "date +%s%3N; od -An -N16 -tx8 /dev/urandom")).split(/\s+/);
      expect(Number(time)).toBeGreaterThan(before - 1000);
      expect(Number(time)).toBeLessThan(Date.now() + 1000);
      return random.join("");
    };
    const later = await server.berth.machines.create({ from: "dev@warm" });
    const forks = await later.fork({ count: 10, live: true });
    const all = [dev, later, ...forks];
    expect(all.flatMap((machine) => machine.reason ?? [])).toEqual([]);
    expect(new Set(await Promise.all(all.map(read))).size).toBe(12);
    for (const machine of all) expect(await running(machine)).toHaveLength(1);
  });

  test("output that is under way is whole in parent and copy, and an outward connection is not shared", async ({
    dev,
  }) => {
    const lines = "n=0; until read -t 0; do echo $((++n)); sleep 0.01; done; echo last $n";
    const writer = await dev.commands.start(lines, { interactive: true });
    const connect = `exec 3<>/dev/tcp/${host("www")}/80; echo open; read; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3`;
    const client = await dev.commands.start(connect, { interactive: true });
    await client.output().next();
    const [fork = dev] = await dev.fork({ live: true });
    const [, writerCopy = writer, clientCopy = client] = await running(fork);
    for (const command of [writer, writerCopy, clientCopy]) await command.write("\n");
    for (const command of [writer, writerCopy]) {
      const printed = (await command.result()).stdout.trimEnd().split("\n");
      const last = Number(printed.pop()?.replace("last ", ""));
      expect(printed.map(Number)).toEqual(Array.from({ length: last }, (_, n) => n + 1));
    }
    expect(writerCopy.id).not.toBe(writer.id);
    expect((await clientCopy.result()).stdout).toBe("open\n");
    await client.kill();
  });

  test("a rollback brings back memory and disk together, and diff sees nothing of the memory", async ({ dev }) => {
    expect(await dev.diff({ from: "warm", path: "/root" }).toArray()).toEqual([]);
    await sh(dev, "touch later");
    expect(await add(dev, 1000)).toBe(1101);
    await dev.rollback("warm");
    expect((await counter.wait()).state).toBe("interrupted");
    expect(await sh(dev, "test ! -e later; curl -sS 127.0.0.1:8000/0")).toBe("101");
    counter = await startCounter(dev);
    expect(await soFar(counter)).toBe("up\n100\n101\n101\n");
  });

  test("a live archive outlasts the server, and its commands carry on under their ids", async ({ server, dev }) => {
    await dev.sleep();
    expect(await dev.archive({ live: true })).toMatchObject({ state: "archived", live: true });
    await server.crash();
    expect((await counter.refresh()).state).toBe("running");
    const heard = (async () => {
      for await (const { data } of counter.output()) if (Buffer.from(data).includes("106")) return true;
      return false;
    })();
    expect(await add(dev, 5)).toBe(106);
    expect(await heard).toBe(true);
    expect(await dev.refresh()).toMatchObject({ state: "running", live: false, reason: null });
    expect(await soFar(counter)).toBe("up\n100\n101\n101\n106\n");
  });

  test("memory that another version of the runtime saved is not loaded, and the machine says so", async ({
    server,
    dev,
  }) => {
    await sh(dev, "echo kept > on-disk");
    await dev.archive({ live: true });
    const [disk = ""] = await readdir(join(server.home.pool, "disks"));
    const stamp = join(server.home.pool, "disks", disk, "live/state.json");
    await writeFile(stamp, JSON.stringify({ ...JSON.parse(await readFile(stamp, "utf8")), runtime: "0.1" }));
    expect((await dev.resume()).reason).toMatch(/from its disk alone.*version 0.1 of the runtime/);
    expect(await counter.wait()).toMatchObject({
      state: "interrupted",
      reason: expect.stringContaining("saved memory"),
    });
    expect(await sh(dev, "cat on-disk")).toBe("kept");
    expect(await readdir(join(server.home.pool, "disks", disk))).not.toContain("live");
  });
}
