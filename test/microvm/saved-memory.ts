// A microVM's saved memory: that it is exact, that copies share it, and what happens when it is damaged.
import { mkdtemp, open, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { bootPaths } from "../../src/host/machines/boot-record.ts";
import { qemuPid } from "../../src/host/runtimes/microvm/jail.ts";
import { tellQemu } from "../../src/host/runtimes/microvm/monitor.ts";
import { ramAddress, saveState } from "../../src/host/runtimes/microvm/saved-state.ts";
import { readVmRecord, type VmRecord } from "../../src/host/runtimes/microvm/vm-record.ts";
import { run } from "../../src/lib/programs.ts";
import type { Tier } from "../conformance/fixtures.ts";
import { sh, type TestServer } from "../harness/index.ts";

/** Where the kernel's own addresses put the first byte of memory. */
const KERNEL_MAP = 0xffffffff80000000n;
const INVALID_INSTRUCTION = Buffer.of(0x0f, 0x0b);

/** Saves a guest, and lists the MiB in which a copy would find anything but what the guest has. */
async function lostInSaving({ home }: TestServer, machine: Machine): Promise<number[]> {
  const { directory } = bootPaths(home, machine.id);
  const record = readVmRecord(directory) as VmRecord;
  await using held = new AsyncDisposableStack();
  const into = held.adopt(await mkdtemp(join(home.pool, "saved-")), (made) => rm(made, { recursive: true }));
  held.adopt(await tellQemu(directory, "stop"), () => tellQemu(directory, "cont") as Promise<void>);
  await saveState(directory, record, into);
  // As a copy gets it: from the disk, and not from the cache of the file that was written.
  await run("cp", ["--reflink=always", join(into, "memory"), join(into, "copy")]);
  const copy = held.use(await open(join(into, "copy")));
  const guest = held.use(await open(`/proc/${await qemuPid(directory)}/mem`));
  const [address, had, got] = [await ramAddress(directory), Buffer.alloc(MiB), Buffer.alloc(MiB)];
  const lost: number[] = [];
  for (let at = 0; at < record.hardware.ram; at += MiB) {
    const reads = await Promise.all([guest.read(had, 0, MiB, address + at), copy.read(got, 0, MiB, at)]);
    if (reads.some(({ bytesRead }) => bytesRead !== MiB) || !had.equals(got)) lost.push(at / MiB);
  }
  return lost;
}

export function savedMemory({ test }: Tier): void {
  test("live forks share the memory that they have not changed, and each byte of it is saved", async ({
    server,
    dev,
  }) => {
    const forks = await dev.fork({ count: 2, live: true });
    expect(forks.map((fork) => fork.reason)).toEqual([null, null]);
    for (const fork of forks) await sh(fork, "head -c 1M /dev/urandom > /run/changed");
    for (const fork of forks) {
      const maps = await readFile(`/proc/${await qemuPid(bootPaths(server.home, fork.id).directory)}/smaps`, "utf8");
      const memory = maps.slice(maps.indexOf("/memory-"));
      const kiB = (field: string) => Number(new RegExp(`^${field}: +(\\d+)`, "m").exec(memory)?.[1]);
      expect(kiB("Shared_Clean") + kiB("Shared_Dirty")).toBeGreaterThan(8 * 1024);
      expect(kiB("Anonymous")).toBeLessThan(64 * 1024);
    }
    // One that has booted is saved whole, and a copy only as far as it has changed.
    for (const machine of [dev, ...forks.slice(1)]) expect(await lostInSaving(server, machine)).toEqual([]);
  });
}

export function damagedMemory({ test }: Tier): void {
  test("a kernel that crashes in saved memory is named at once, and its console is kept", async ({
    server,
    dev,
    newLog,
  }) => {
    const address = await sh(dev, "echo kept > before-crash; grep -m1 ' copy_process$' /proc/kallsyms | cut -c-16");
    await dev.archive({ live: true });
    const [disk = ""] = await readdir(join(server.home.pool, "disks"));
    await using memory = await open(join(server.home.pool, "disks", disk, "live/runtime/memory"), "r+");
    // Whatever forks is then killed, and so is the script that would answer the host.
    await memory.write(INVALID_INSTRUCTION, 0, 2, Number(BigInt(`0x${address}`) - KERNEL_MAP));
    expect((await dev.resume()).reason).toMatch(/from its disk alone.*kernel crashed.*invalid opcode.* copy_process/);
    expect(newLog()).toMatch(/"console":".*Oops: invalid opcode.*Call Trace.*end trace/);
    expect(await sh(dev, "cat before-crash")).toBe("kept");
  });
}
