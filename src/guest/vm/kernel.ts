// What the agent does for a kernel that is the machine's own: its clock, its randomness, and its limits.
import { closeSync, mkdirSync, openSync, statfsSync, writeFileSync } from "node:fs";
import type { KernelSettings, Vitals } from "../../contract/guest/calls.ts";
import { attempt } from "../failures.ts";
import { check, libc } from "../linux/libc.ts";
import { readSmallFile } from "../linux/small-files.ts";

const CLOCK_REALTIME = 0;
const [RESEED, GROW] = [0x5207, 0x40086610];
const BLOCK = 4096;
/** The machine's own disk, and a directory of it that is not behind the overlay. */
const [DEVICE, ON_DISK] = ["vdd", "/var/lib/containerd"];
/** ext4's own reserve, which it needs in order to finish writes that it has accepted. */
const LEAST_RESERVE = { share: 0.02, blocks: 4096 };

const numberIn = (path: string): number => Number(readSmallFile(path)) || 0;

function ioctlOn(path: string, request: number, argument: BigUint64Array | null): void {
  const fd = openSync(path, "r");
  try {
    check(libc.ioctl(fd, request, argument), "ioctl");
  } finally {
    closeSync(fd);
  }
}

/** It only ever falls behind, by a pause. The host's word may be stale, and the hardware's is in whole seconds. */
function catchUp(hostNow: number): void {
  const now = Math.max(hostNow, numberIn("/sys/class/rtc/rtc0/since_epoch") * 1000);
  if (now <= Date.now()) return;
  const time = BigInt64Array.of(BigInt(Math.floor(now / 1000)), BigInt((now % 1000) * 1e6));
  check(libc.clock_settime(CLOCK_REALTIME, time), "clock_settime");
}

function reseed(seed: string): void {
  writeFileSync("/dev/urandom", seed);
  ioctlOn("/dev/urandom", RESEED, null);
}

function limitProcesses(pids: number): void {
  writeFileSync("/sys/fs/cgroup/cgroup.subtree_control", "+pids");
  mkdirSync("/sys/fs/cgroup/berth", { recursive: true });
  writeFileSync("/sys/fs/cgroup/berth/pids.max", String(pids));
}

/** A file system cannot shrink, so what is beyond the machine's room is reserved, even from root. */
function limitDisk(room: number): void {
  const blocks = numberIn(`/sys/block/${DEVICE}/size`) / 8;
  // The check spares a frozen disk a call that would wait for it.
  if (blocks !== grownTo) ioctlOn(ON_DISK, GROW, BigUint64Array.of(BigInt(blocks)));
  grownTo = blocks;
  const least = Math.min(blocks * LEAST_RESERVE.share, LEAST_RESERVE.blocks);
  const reserve = Math.min(blocks - 1, Math.max(0, blocks - room / BLOCK) + least);
  writeFileSync(`/sys/fs/ext4/${DEVICE}/reserved_clusters`, String(Math.floor(reserve)));
}

let grownTo = 0;
let slowness = 1;

/** How many times longer than usual things may take here. */
export const patience = (): number => slowness;

export async function applyKernelSettings(settings: KernelSettings): Promise<void> {
  slowness = settings.patience;
  attempt("setting the clock", () => catchUp(settings.now));
  attempt("reseeding", () => reseed(settings.seed));
  attempt("limiting processes", () => limitProcesses(settings.pids));
  // The kernel hears in its own time that the disk has grown.
  for (let tries = 0; tries < 100 && numberIn(`/sys/block/${DEVICE}/size`) * 512 < settings.diskSize; tries++)
    await Bun.sleep(50);
  attempt("limiting the disk", () => limitDisk(settings.diskRoom));
}

export function vitals(): Vitals {
  const { bavail, bsize, ffree } = statfsSync("/");
  const oomKills = Number(/^oom_kill (\d+)$/m.exec(readSmallFile("/proc/vmstat") ?? "")?.[1] ?? 0);
  return { oomKills, diskFree: ffree > 0 ? bavail * bsize : 0 };
}
