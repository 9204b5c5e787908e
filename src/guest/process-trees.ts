// Finding and ending everything that a command or a service started, however it detached itself.
import { closeSync, constants, existsSync, mkdirSync, openSync, readdirSync, rmdirSync, writeFileSync } from "node:fs";
import { attempt, MISSING, unless } from "./failures.ts";
import { libc, O_CLOEXEC, SIGNAL } from "./linux/libc.ts";
import { readSmallFile } from "./linux/small-files.ts";
import { type Child, canSpawnIntoCgroups, type SpawnOptions, spawn } from "./linux/spawn.ts";

/** How a kernel lets trees be told apart. */
interface Tracker {
  spawn(tree: string, options: SpawnOptions): Child;
  members(tree: string): number[];
  isAlive(tree: string): boolean;
  /** Kills every member at one stroke, if it can. */
  killAtOnce?(tree: string): boolean;
  /** Frees what is held for a tree, unless it still has members. */
  release(tree: string): boolean;
  names(): string[];
}

const CGROUPS = "/sys/fs/cgroup/berth";

function subdirectories(path: string): string[] {
  const entries = unless(MISSING, () => readdirSync(path, { withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
}

/** A program may have made cgroups of its own. The deepest come first. */
function nested(path: string): string[] {
  return [...subdirectories(path).flatMap((name) => nested(`${path}/${name}`)), path];
}

const byCgroup: Tracker = {
  spawn(tree, options) {
    mkdirSync(`${CGROUPS}/${tree}`, { recursive: true });
    const cgroup = openSync(`${CGROUPS}/${tree}`, constants.O_RDONLY | O_CLOEXEC);
    try {
      return spawn({ ...options, cgroup });
    } finally {
      closeSync(cgroup);
    }
  },
  members: (tree) =>
    nested(`${CGROUPS}/${tree}`)
      .flatMap((path) => (readSmallFile(`${path}/cgroup.procs`) ?? "").split("\n").map(Number))
      .filter((pid) => pid > 1),
  isAlive: (tree) => readSmallFile(`${CGROUPS}/${tree}/cgroup.events`)?.includes("populated 1") ?? false,
  killAtOnce: (tree) =>
    unless([...MISSING, "ENODEV", "EACCES"], () => {
      writeFileSync(`${CGROUPS}/${tree}/cgroup.kill`, "1");
      return true;
    }) ?? false,
  release(tree) {
    if (this.isAlive(tree)) return false;
    for (const path of nested(`${CGROUPS}/${tree}`)) unless([...MISSING, "EBUSY"], () => rmdirSync(path));
    return true;
  },
  names: () => subdirectories(CGROUPS),
};

const MARK = "BERTH_PROCESS_TREE";
const leaders = new Map<number, string>();

/** The fields of /proc/PID/stat that follow the name. */
function statusOf(pid: number): string[] {
  const stat = readSmallFile(`/proc/${pid}/stat`) ?? "";
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
}

/** Each living process's tree: by its session, by the mark in its environment, or by its ancestors. */
function scan(): Map<number, string> {
  const parents = new Map<number, number>();
  const marked = new Map<number, string>();
  for (const pid of readdirSync("/proc").map(Number).filter(Boolean)) {
    const [state, parent, , session] = statusOf(pid);
    if (!state || state === "Z") continue;
    parents.set(pid, Number(parent));
    const variables = readSmallFile(`/proc/${pid}/environ`)?.split("\0");
    const tree =
      leaders.get(Number(session)) ?? variables?.find((v) => v.startsWith(`${MARK}=`))?.slice(MARK.length + 1);
    if (tree) marked.set(pid, tree);
  }
  // A map's iterator also visits what is added on the way, which brings in every generation.
  for (const [ancestor, tree] of marked) {
    for (const [pid, parent] of parents) if (parent === ancestor && !marked.has(pid)) marked.set(pid, tree);
  }
  return marked;
}

/** For a kernel with no cgroups. It loses an orphan that has both left its session and cleared its environment. */
const byMark: Tracker = {
  spawn(tree, options) {
    const child = spawn({ ...options, env: { ...options.env, [MARK]: tree } });
    leaders.set(child.pid, tree);
    void child.exited.then(() => leaders.delete(child.pid));
    return child;
  },
  members: (tree) => [...scan()].filter(([, name]) => name === tree).map(([pid]) => pid),
  isAlive: (tree) => byMark.members(tree).length > 0,
  release: () => true,
  names: () => [...new Set(scan().values())],
};

function hasCgroups(): boolean {
  if (!canSpawnIntoCgroups || !existsSync("/sys/fs/cgroup/cgroup.subtree_control")) return false;
  attempt("making the cgroup for commands", () => mkdirSync(CGROUPS, { recursive: true }));
  return existsSync(CGROUPS);
}

const tracker = hasCgroups() ? byCgroup : byMark;
/** Trees whose first process has ended while others live on. */
const lingering = new Set<string>();
const LINGERING_CHECKS = 4;

export function spawnInTree(tree: string, options: SpawnOptions): Child {
  lingering.delete(tree);
  return tracker.spawn(tree, options);
}

/** The tree's first process has ended. Each call also looks at a few older trees, so that no timer has to. */
export function releaseTree(tree: string): void {
  for (const name of [...lingering.values().take(LINGERING_CHECKS), tree]) {
    lingering.delete(name);
    if (!attempt(`releasing ${name}`, () => tracker.release(name))) lingering.add(name);
  }
}

export function treeNames(): string[] {
  return tracker.names();
}

/** `working` if some process of the tree is running, or waiting for the disk. */
export function treeState(tree: string): "gone" | "waiting" | "working" {
  if (!tracker.isAlive(tree)) return "gone";
  const members = tracker.members(tree);
  // A cgroup can count as populated for a moment after its last process was reaped.
  if (members.length === 0) return "gone";
  return members.some((pid) => /^[RD]$/.test(statusOf(pid)[0] ?? "")) ? "working" : "waiting";
}

export function signalTree(tree: string, signal: number): void {
  for (const pid of tracker.members(tree)) libc.kill(pid, signal);
}

/** Resolves once every process of the tree is gone. They get SIGTERM and `graceMs` first, if that is given. */
export async function endTree(tree: string, graceMs = 0): Promise<void> {
  const killAt = performance.now() + graceMs;
  if (graceMs > 0) for (const signal of [SIGNAL.SIGTERM, SIGNAL.SIGCONT]) signalTree(tree, signal);
  for (let pause = 1; tracker.isAlive(tree); pause = Math.min(pause * 2, 50)) {
    if (performance.now() >= killAt && !tracker.killAtOnce?.(tree)) signalTree(tree, SIGNAL.SIGKILL);
    await Bun.sleep(pause);
  }
  // Some kernels kill whatever is born into a cgroup that was once killed, so it is never used again.
  releaseTree(tree);
}
