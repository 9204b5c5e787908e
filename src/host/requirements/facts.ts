import { existsSync } from "node:fs";
import { readFile, statfs } from "node:fs/promises";
import { release } from "node:os";
import { dirname } from "node:path";
import { run } from "../../lib/programs.ts";
import { unless } from "../../lib/system-errors.ts";
import { type KeyringAge, keyringAge } from "../images/debian/keyring.ts";
import { missingPackages } from "./packages.ts";

/** What a host is like. Reading it changes nothing and needs no root. */
export interface HostFacts {
  architecture: string;
  kernel: string;
  /** Those that the kernel has, or can load. */
  fileSystems: string[];
  loopDevices: boolean;
  cgroups: Cgroups;
  maxUserNamespaces: number;
  apparmorRestrictsUserNamespaces: boolean;
  missingPackages: string[];
  /** Undefined if it is missing or does not run. */
  runcVersion: string | undefined;
  keyring: KeyringAge;
  /** On the file system that holds, or will hold, `path`. */
  disk: { path: string; freeBytes: number };
}

export interface Cgroups {
  layout: "v2" | "hybrid" | "v1" | "none";
  controllers: string[];
}

const text = async (path: string) => (await unless(["ENOENT", "EACCES"], readFile(path, "utf8"))) ?? "";
const words = (content: string) => content.split(/\s+/).filter(Boolean);

/** From /proc/self/mounts, and the controllers that /sys/fs/cgroup offers on a pure v2 host. */
export function describeCgroups(mounts: string, unifiedControllers: string): Cgroups {
  const entries = mounts.split("\n").map((line) => line.split(" "));
  const legacy = entries.filter(([, , type]) => type === "cgroup");
  const unified = entries.filter(([, , type]) => type === "cgroup2");
  if (unified.some(([, target]) => target === "/sys/fs/cgroup"))
    return { layout: "v2", controllers: words(unifiedControllers) };
  if (legacy.length === 0) return { layout: "none", controllers: [] };
  const controllers = legacy.flatMap(([, , , options]) => options?.split(",") ?? []);
  return { layout: unified.length > 0 ? "hybrid" : "v1", controllers };
}

async function fileSystems(): Promise<string[]> {
  const loaded = words(await text("/proc/filesystems"));
  const modules = await text(`/lib/modules/${release()}/modules.dep`);
  return ["btrfs", "overlay"].filter((name) => loaded.includes(name) || modules.includes(`/${name}.ko`));
}

async function freeSpace(path: string): Promise<number> {
  const stats = await unless(["ENOENT", "EACCES", "ENOTDIR"], statfs(path));
  return stats ? stats.bavail * stats.bsize : freeSpace(dirname(path));
}

export async function readHostFacts(storagePath: string): Promise<HostFacts> {
  // That runc does not run is itself the fact.
  const runc = await run("runc", ["--version"]).catch(() => "");
  return {
    architecture: process.arch,
    kernel: release(),
    fileSystems: await fileSystems(),
    loopDevices: existsSync("/dev/loop-control"),
    cgroups: describeCgroups(await text("/proc/self/mounts"), await text("/sys/fs/cgroup/cgroup.controllers")),
    maxUserNamespaces: Number(await text("/proc/sys/user/max_user_namespaces")),
    apparmorRestrictsUserNamespaces: Number(await text("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")) === 1,
    missingPackages: missingPackages(),
    runcVersion: /^runc version (\S+)/.exec(runc)?.[1],
    keyring: await keyringAge(),
    disk: { path: storagePath, freeBytes: await freeSpace(storagePath) },
  };
}
