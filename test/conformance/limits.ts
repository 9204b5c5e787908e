import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { cgroupAt, findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { bootPaths } from "../../src/host/machines/boot-record.ts";
import { run } from "../../src/lib/programs.ts";
import { sh } from "../harness/index.ts";
import { MEMORY, type Tier } from "./fixtures.ts";

export function limits({ test, can, isolation }: Tier): void {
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

  test("processes stop at the limit, which a tier that can resize changes at once", async ({ dev }) => {
    const threads = `import threading, time
try:
  for n in range(300): threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
except RuntimeError: pass
print(n)`;
    const most = async () => Number((await dev.exec(["python3", "-c", threads])).stdout);
    const before = await most();
    expect(before).toBeGreaterThan(128);
    // gVisor keeps the count itself, and on a busy host has let a dozen more through. docs/isolation.md says so.
    const drift = isolation === "gvisor" ? 32 : 0;
    expect(before).toBeLessThan(256 + drift);
    if (!can.resize) return;
    await dev.update({ pids: 128, memory: "300M" });
    expect(await most()).toBeLessThan(128 + drift);
    expect((await dev.exec(["python3", "-c", "import time; held = b'x' * 350_000_000; time.sleep(60)"])).exitCode).toBe(
      137,
    );
    await dev.update({ pids: 256, memory: MEMORY });
  });

  test("a full disk is named as the reason, and deleting recovers", async ({ dev }) => {
    const result = await dev.exec(
      "for n in $(seq 40); do fallocate -l 32M fill-$n || break; done; head -c 64M /dev/urandom > fill-up",
    );
    expect(result).toMatchObject({ exitCode: 1, reason: expect.stringContaining("out of disk") });
    await sh(dev, "rm fill-*; sync; echo room > after");
  });
}
