// Searches everywhere that a secret's bytes must not be, from the host.
import { glob, open, readFile } from "node:fs/promises";
import { join } from "node:path";
import { findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { run } from "../../src/lib/programs.ts";
import { unless } from "../../src/lib/system-errors.ts";
import type { TestServer } from "../harness/index.ts";

const CHUNK = 16 * 1024 * 1024;
const GONE = ["ENOENT", "ESRCH", "EIO"];

/** Machines' disks, snapshots, the database, and every log. */
export async function filesHolding({ home }: TestServer, text: string): Promise<string> {
  const places = [home.root, join(home.pool, "disks"), join(home.pool, "snapshots")];
  const flags = ["-rlaF", "--devices=skip", `--exclude-dir=${home.guestTools.split("/").at(-1)}`];
  return run("sh", ["-c", 'grep "$@"; test $? -le 1', "sh", ...flags, "--", text, ...places]);
}

async function memoryHolds(pid: string, text: string): Promise<boolean> {
  const regions = (await readFile(`/proc/${pid}/smaps`, "utf8")).matchAll(/^(\w+)-(\w+) rw.*\n(?:.*\n)*?Rss: +(\d+)/gm);
  await using memory = await open(`/proc/${pid}/mem`);
  const buffer = Buffer.alloc(CHUNK + text.length);
  for (const [, from, to, resident] of regions) {
    const end = Number(`0x${to}`);
    for (let at = Number(`0x${from}`); resident !== "0" && at < end; at += CHUNK) {
      const read = await unless(GONE, memory.read(buffer, 0, Math.min(buffer.length, end - at), at));
      if (buffer.subarray(0, read?.bytesRead ?? 0).includes(text)) return true;
    }
  }
  return false;
}

/** The ids of a machine's processes that have it in their memory, which includes their environment. */
export async function processesHolding({ home }: TestServer, machineId: string, text: string): Promise<string[]> {
  const cgroup = join((await findCgroupLayout()).unified, `berth-${home.tag}`, machineId);
  const found: string[] = [];
  for await (const list of glob(join(cgroup, "**/cgroup.procs"))) {
    for (const pid of (await unless(GONE, readFile(list, "utf8")))?.match(/\d+/g) ?? []) {
      if (await unless(GONE, memoryHolds(pid, text))) found.push(pid);
    }
  }
  return found;
}
