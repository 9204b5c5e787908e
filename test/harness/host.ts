// What a home holds on the host, seen from outside the server.
import { existsSync } from "node:fs";
import { readdir, readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { cgroupAt, findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { unless } from "../../src/lib/system-errors.ts";
import type { TestServer } from "./server.ts";

const list = async (directory: string): Promise<string[]> => (await unless("ENOENT", readdir(directory))) ?? [];

/** Every subvolume, cgroup, mount, lease and run-time file of the home's machines. Empty if there are none. */
export async function traces({ home }: Pick<TestServer, "home">): Promise<string[]> {
  const { all } = await findCgroupLayout();
  const directories = [
    ...["disks", "snapshots", "scratch"].map((name) => join(home.pool, name)),
    join(home.run, "machines"),
  ];
  const found = await Promise.all(directories.map(async (path) => (await list(path)).map((name) => join(path, name))));
  for (const root of all) {
    const path = join(root, `berth-${home.tag}`);
    found.push((await list(path)).filter((name) => name.startsWith("m-")).map((name) => join(path, name)));
  }
  for (const name of await list("/run/berth/id-ranges")) {
    const holder = await unless("ENOENT", readlink(join("/run/berth/id-ranges", name)));
    if (holder?.startsWith(home.run)) found.push([`id range ${name}`]);
  }
  const mounts = (await readFile("/proc/self/mounts", "utf8")).split("\n");
  return [...found.flat(), ...mounts.filter((line) => line.includes(home.run) && line.includes("/m-"))];
}

/** What the kernel says of a machine, whatever the server reports. */
export async function trueState(
  { home }: Pick<TestServer, "home">,
  machineId: string,
): Promise<"running" | "asleep" | "archived"> {
  const events = join((await findCgroupLayout()).unified, `berth-${home.tag}`, machineId, "cgroup.events");
  const text = existsSync(events) ? await readFile(events, "utf8") : "";
  if (!text.includes("populated 1")) return "archived";
  return text.includes("frozen 1") ? "asleep" : "running";
}

/** Resident bytes. */
export async function memoryOf(pid: number): Promise<number> {
  return Number(/RssAnon:\s+(\d+)/.exec(await readFile(`/proc/${pid}/status`, "utf8"))?.[1]) * 1024;
}

export async function oomKills({ home }: Pick<TestServer, "home">, machineId: string): Promise<number> {
  return cgroupAt(await findCgroupLayout(), `berth-${home.tag}/${machineId}`).oomKills();
}
