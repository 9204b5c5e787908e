import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { cgroupAt, findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { bootPaths } from "../../src/host/machines/boot-record.ts";
import { run } from "../../src/lib/programs.ts";
import { sh } from "../harness/index.ts";
import { MEMORY, type Tier } from "./fixtures.ts";

export function limits({ test, can }: Tier): void {
  test("none of its processes is the host's root, or outside its cgroup", async ({ server, dev }) => {
    const layout = await findCgroupLayout();
    const group = join(layout.unified, cgroupAt(layout, bootPaths(server.home, dev.id).cgroup).guestPath);
    const pids = (await run("find", [group, "-name", "cgroup.procs", "-exec", "cat", "{}", "+"])).match(/\d+/g) ?? [];
    const statuses = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/status`, "utf8").catch(() => "")));
    expect(statuses.filter(Boolean).length).toBeGreaterThan(0);
    expect(statuses.filter((status) => /^[UG]id:.*\s0(\s|$)/m.test(status))).toEqual([]);
  });

  test("it sees its own size, and a process that passes it ends with a reason that says so", async ({ dev }) => {
    expect(await sh(dev, "nproc")).toBe("1");
    const total = Number(await sh(dev, "free -m | awk '/^Mem/ { print $2 }'"));
    expect(total).toBeGreaterThan(400);
    expect(total).toBeLessThanOrEqual(512);
    const bystander = await dev.commands.start("sleep 600");
    const result = await dev.exec(["python3", "-c", "held = []\nwhile True: held.append(b'x' * 10_000_000)"]);
    expect(result).toMatchObject({ exitCode: 137, reason: expect.stringMatching(/out of memory.*512 MiB/) });
    expect(await dev.exec("echo next; exit 1")).toMatchObject({ stdout: "next\n", reason: null });
    expect((await bystander.refresh()).state).toBe("running");
    await bystander.kill();
  });

  test("processes stop at the limit, which a tier that can resize changes at once", async ({ dev, onTestFinished }) => {
    const threads = `import threading
never = threading.Event()
try:
  for n in range(400): threading.Thread(target=never.wait, daemon=True).start()
except RuntimeError: pass
print(n)`;
    const most = async () => Number((await dev.exec(["python3", "-c", threads])).stdout);
    const before = await most();
    expect(before).toBeGreaterThan(128);
    // gVisor looks at its limit for one new thread in eight, at random. It misses this many once in ten million runs.
    const drift = can.exactPids ? 0 : 120;
    const limitIs = async (pids: number) =>
      can.exactPids || expect(await sh(dev, "cat /sys/fs/cgroup/pids/pids.max")).toBe(`${pids}`);
    await limitIs(256);
    expect(before).toBeLessThan(256 + drift);
    if (!can.resize) return;
    onTestFinished(async () => {
      await dev.update({ pids: 256, memory: MEMORY });
    });
    await dev.update({ pids: 128, memory: "300M" });
    await limitIs(128);
    expect(await most()).toBeLessThan(128 + drift);
    expect((await dev.exec(["python3", "-c", "import time; held = b'x' * 350_000_000; time.sleep(60)"])).exitCode).toBe(
      137,
    );
  });

  test("a full disk is named as the reason, and deleting recovers", async ({ dev }) => {
    const result = await dev.exec(
      "for n in $(seq 40); do fallocate -l 32M fill-$n || break; done; head -c 64M /dev/urandom > fill-up",
    );
    await sh(dev, "rm fill-*; sync; echo room > after");
    expect(result).toMatchObject({ exitCode: 1, reason: expect.stringContaining("out of disk") });
  });
}
