// One machine's cgroup, on pure v2 and on the hybrid layout, where the controllers are still v1's.
//
//   berth-TAG/            all of a home's machines, capped so that they cannot starve the host
//     MACHINE/            its limits and its freezer. Root's, so the guest cannot change them
//       guest/            delegated: systemd, Docker and the agent make their own groups here
import { chown, mkdir, readdir, readFile, rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readCounter } from "../../lib/kernel-file.ts";
import { isErrno, unless } from "../../lib/system-errors.ts";
import { eventually } from "../../lib/waiting.ts";
import { listMounts } from "./mounts.ts";

const CONTROLLERS = ["cpu", "cpuset", "memory", "pids"] as const;
type Controller = (typeof CONTROLLERS)[number];
const CPU_PERIOD = 100_000;

export interface CgroupLayout {
  /** Where cgroup2 is mounted. */
  unified: string;
  /** Where each controller is: `unified` too, unless the layout is hybrid. */
  roots: Record<Controller, string>;
  /** Every hierarchy, since runc joins them all. */
  all: string[];
}

export interface CgroupLimits {
  cpus: number;
  /** The cores that it may run on, which is what `nproc` counts. */
  cores: readonly number[];
  memory: number;
  pids: number;
}

export interface MemoryUse {
  total: number;
  /** Cache that the kernel can drop. */
  cache: number;
  shared: number;
  dirty: number;
}

export async function findCgroupLayout(): Promise<CgroupLayout> {
  const mounts = (await listMounts()).filter((mount) => mount.target.startsWith("/sys/fs/cgroup"));
  const unified = mounts.find((mount) => mount.type === "cgroup2")?.target;
  if (!unified) throw new Error("no cgroup2 file system is mounted under /sys/fs/cgroup; run `berth doctor`");
  const v1 = mounts.filter((mount) => mount.type === "cgroup");
  const at = (name: Controller): string => v1.find((mount) => mount.options.includes(name))?.target ?? unified;
  return {
    unified,
    roots: { cpu: at("cpu"), cpuset: at("cpuset"), memory: at("memory"), pids: at("pids") },
    all: [...new Set([unified, ...v1.map((mount) => mount.target)])],
  };
}

export type Cgroup = ReturnType<typeof cgroupAt>;

/** `path` is relative to each hierarchy's root. */
export function cgroupAt(layout: CgroupLayout, path: string) {
  const isV1 = (controller: Controller): boolean => layout.roots[controller] !== layout.unified;
  const file = (name: string): string => {
    const controller = CONTROLLERS.find((candidate) => name.startsWith(`${candidate}.`));
    return join(controller ? layout.roots[controller] : layout.unified, path, name);
  };
  const read = (name: string): Promise<string> => readFile(file(name), "utf8");
  // Not created if missing, so that an absent control file is ENOENT.
  const write = (name: string, value: string | number): Promise<void> =>
    writeFile(file(name), String(value), { flag: "r+" });
  const event = async (name: string): Promise<boolean> =>
    field((await unless(["ENOENT", "ENODEV"], read("cgroup.events"))) ?? "", name) === 1;

  async function limitMemory(bytes: number): Promise<void> {
    if (!isV1("memory")) {
      await write("memory.max", bytes);
      return unless("ENOENT", write("memory.swap.max", 0));
    }
    // v1 insists that memory plus swap is never below memory alone.
    await unless("ENOENT", write("memory.memsw.limit_in_bytes", -1));
    await write("memory.limit_in_bytes", bytes);
    await unless("ENOENT", write("memory.memsw.limit_in_bytes", bytes));
  }

  return {
    /** As runc wants it. */
    guestPath: `/${path}/guest`,
    limitMemory,

    /** Makes the group, and lets its children use the controllers. */
    async create(): Promise<void> {
      const roots = new Set([layout.unified, ...Object.values(layout.roots)]);
      await Promise.all([...roots].map((root) => mkdir(join(root, path), { recursive: true })));
      const enable = CONTROLLERS.filter((name) => !isV1(name)).map((name) => `+${name}`);
      if (enable.length > 0) {
        await write("../cgroup.subtree_control", enable.join(" "));
        await write("cgroup.subtree_control", enable.join(" "));
      }
      if (!isV1("cpuset")) return;
      // A new v1 cpuset is empty, and takes no process until it is filled.
      for (const name of ["cpuset.cpus", "cpuset.mems"]) {
        await write(name, await readFile(join(layout.roots.cpuset, path, "..", name), "utf8"));
      }
    },

    /** Gives `guest/` to the machine's root. systemd exits in silence without it. */
    async delegate(hostId: number): Promise<void> {
      await mkdir(file("guest"), { recursive: true });
      const owned = ["", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"];
      await Promise.all(owned.map((name) => chown(file(`guest/${name}`), hostId, hostId)));
      // Each group costs the kernel memory that no limit covers.
      await write("cgroup.max.descendants", 4096);
      // Any deeper, and the longest path would be too long to remove.
      await write("cgroup.max.depth", 14);
    },

    async limit({ cpus, cores, memory, pids }: CgroupLimits): Promise<void> {
      await limitMemory(memory);
      await write("pids.max", pids);
      const quota = Math.round(cpus * CPU_PERIOD);
      await (isV1("cpu") ? write("cpu.cfs_quota_us", quota) : write("cpu.max", `${quota} ${CPU_PERIOD}`));
      // Java, Node and Go size themselves by their cgroup, and the guest sees none above its own.
      await mkdir(file("guest"), { recursive: true });
      if (!isV1("memory")) await write("guest/memory.max", memory);
      if (!isV1("cpu")) await write("guest/cpu.max", `${quota} ${CPU_PERIOD}`);
      if (!isV1("cpuset")) return write("cpuset.cpus", cores.join(","));
      // A v1 parent cannot shrink below its child. The guest is given no v1 file, so the child can hold the limit.
      const guest = join(layout.roots.cpuset, path, "guest");
      await mkdir(guest, { recursive: true });
      await writeFile(join(guest, "cpuset.mems"), await read("cpuset.mems"));
      await writeFile(join(guest, "cpuset.cpus"), cores.join(","));
    },

    /** The cores that children may be given. */
    async cores(): Promise<number[]> {
      const list = await read(isV1("cpuset") ? "cpuset.effective_cpus" : "cpuset.cpus.effective");
      return list.split(",").flatMap((range) => {
        const [first = 0, last = first] = range.split("-").map(Number);
        return Array.from({ length: last - first + 1 }, (_, index) => first + index);
      });
    },

    populated: (): Promise<boolean> => event("populated"),
    frozen: (): Promise<boolean> => event("frozen"),
    thaw: (): Promise<void> => write("cgroup.freeze", 0),

    /** False, with the group thawed again, if some process would not stop in time. */
    async freeze(timeoutMs: number): Promise<boolean> {
      await write("cgroup.freeze", 1);
      if (await eventually(() => event("frozen"), timeoutMs)) return true;
      await write("cgroup.freeze", 0);
      return false;
    },

    /** cpu.stat is in every v2 group, with or without the controller. */
    cpuSeconds: async (): Promise<number> =>
      field(await readCounter(join(layout.unified, path, "cpu.stat")), "usage_usec") / 1e6,
    pids: async (): Promise<number> => Number(await readCounter(file("pids.current"))),
    memoryTotal: async (): Promise<number> =>
      Number(await readCounter(file(isV1("memory") ? "memory.usage_in_bytes" : "memory.current"))),

    async memory(): Promise<MemoryUse> {
      const [total, stat] = await Promise.all([this.memoryTotal(), readCounter(file("memory.stat"))]);
      const value = (name: string): number => field(stat, isV1("memory") ? `total_${name}` : name);
      return {
        total,
        cache: value("active_file") + value("inactive_file") + value("slab_reclaimable"),
        shared: value("shmem"),
        dirty: value(isV1("memory") ? "dirty" : "file_dirty"),
      };
    },

    /** How many processes the out-of-memory killer has taken. v1 counts them only in the victim's own group. */
    async oomKills(): Promise<number> {
      const counts = isV1("memory")
        ? join(layout.roots.memory, path, "guest/memory.oom_control")
        : file("memory.events");
      return field((await unless(["ENOENT", "ENODEV"], readCounter(counts))) ?? "", "oom_kill");
    },

    /** Kills every process, frozen or not, and removes the group. It need not exist. */
    async destroy(): Promise<void> {
      const gone = await eventually(async () => {
        await unless("ENOENT", write("cgroup.kill", 1));
        if (await event("populated")) return false;
        return (await Promise.all(layout.all.map((root) => removeTree(join(root, path))))).every(Boolean);
      }, 60_000);
      if (!gone) throw new Error(`the processes in cgroup ${path} did not die within a minute`);
    },
  };
}

function field(text: string, name: string): number {
  return Number(new RegExp(`^${name} (\\d+)$`, "m").exec(text)?.[1] ?? 0);
}

/** False while a dying process still holds a group. */
async function removeTree(directory: string): Promise<boolean> {
  // As bytes: the guest chose these names, and they need not be UTF-8.
  const remove = async (path: Buffer): Promise<void> => {
    const entries = await unless("ENOENT", readdir(path, { withFileTypes: true, encoding: "buffer" }));
    for (const entry of entries ?? []) {
      if (entry.isDirectory()) await remove(Buffer.concat([path, Buffer.from("/"), entry.name]));
    }
    await unless("ENOENT", rmdir(path));
  };
  try {
    await remove(Buffer.from(directory));
    return true;
  } catch (error) {
    if (isErrno(error, "EBUSY")) return false;
    throw error;
  }
}
