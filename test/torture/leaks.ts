// What a server with no machines holds on the host. It must hold no more after a run than before.
import { readdir, readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { networkLayout } from "../../src/host/network/layout.ts";
import { unless } from "../../src/lib/system-errors.ts";
import { eventually } from "../../src/lib/waiting.ts";
import { traces } from "../harness/host.ts";
import type { TestServer } from "../harness/server.ts";
import { PATIENCE_MS, READY_MACHINES } from "./rig.ts";

const GONE = ["ENOENT", "ESRCH", "EACCES"];
const list = async (directory: string): Promise<string[]> => (await unless(GONE, readdir(directory))) ?? [];
const read = async (path: string): Promise<string> => (await unless(GONE, readFile(path, "utf8"))) ?? "";
const target = async (path: string): Promise<string> => (await unless(GONE, readlink(path))) ?? "";

/** Those in the home's cgroups, the server's children, and those of a dead server that name the home. */
async function processes(server: TestServer): Promise<string[]> {
  const { home } = server;
  const [found, mounts] = [[] as string[], await target("/proc/self/ns/mnt")];
  for (const pid of (await list("/proc")).filter((name) => /^\d+$/.test(name))) {
    const cgroup = /^0::(.*)/m.exec(await read(`/proc/${pid}/cgroup`))?.[1] ?? "";
    const isInside = cgroup.startsWith(`/berth-${home.tag}`);
    const isChild = (await read(`/proc/${pid}/status`)).includes(`\nPPid:\t${server.pid()}\n`);
    if (!isInside && !isChild && (await target(`/proc/${pid}/ns/mnt`)) !== mounts) continue;
    const line = (await read(`/proc/${pid}/cmdline`)).replaceAll("\0", " ");
    const isOurs =
      isInside || isChild || line.includes(home.run) || (await read(`/proc/${pid}/environ`)).includes(home.root);
    if (isOurs) found.push(`process ${line || "that was never reaped "}${isInside ? `in ${cgroup}` : ""}`);
  }
  return found;
}

async function descriptors(owner: string, pid: number): Promise<string[]> {
  const targets = await Promise.all((await list(`/proc/${pid}/fd`)).map((fd) => target(`/proc/${pid}/fd/${fd}`)));
  return targets.filter(Boolean).map((path) => `descriptor of the ${owner}: ${path}`);
}

/** Undefined while the ready machines are not all there. They come and go, so what bears their names is left out. */
async function census(server: TestServer): Promise<string[] | undefined> {
  const { home } = server;
  const network = networkLayout(home);
  const ready = await list(join(home.pool, "unclaimed"));
  if (ready.length !== READY_MACHINES) return undefined;
  const held = [
    ...(await traces(server)),
    ...(await list(join(home.pool, "volumes"))).map((name) => `volume ${name}`),
    ...(await list(network.namespaces)).map((name) => `network namespace ${name}`),
    ...(await read("/proc/self/mounts"))
      .split("\n")
      .filter((line) => line.includes(home.run) || line.includes(home.root))
      .map((line) => `mount ${line.split(" ")[1]}`),
    ...(await processes(server)),
    ...(await descriptors("server", server.pid())),
    ...(await descriptors("gateway", Number(await read(network.pidFile)))),
  ];
  const readyIds = ready.flatMap((name) => name.split("."));
  return held
    .filter((item) => !readyIds.some((id) => item.includes(id)))
    .map((item) => item.replace(/:\[\d+\]|(?<=^id range) \d+/, ""))
    .sort();
}

/** The server starts one thread when its journal first grows long. It is known by a second descriptor of the database. */
const checkpointThread = ({ home }: TestServer): string[] =>
  [home.database, "anon_inode:[eventfd]", "anon_inode:[eventpoll]", "anon_inode:[io_uring]", "pipe", "pipe"].map(
    (path) => `descriptor of the server: ${path}`,
  );

/** Each of `expected` takes away one item. */
function without(items: string[], expected: string[]): string[] {
  const left = [...items];
  for (const item of expected) if (left.includes(item)) left.splice(left.indexOf(item), 1);
  return left;
}

/** Deletes all that a user can. It does not prune, which would hide a subvolume that nothing names. */
async function clearOut({ berth }: TestServer): Promise<void> {
  await Promise.all((await berth.machines.list().toArray()).map((machine) => machine.delete()));
  for (const { id } of await berth.snapshots.list().toArray()) await berth.snapshots.delete(id);
  for (const { name } of await berth.volumes.list().toArray()) await berth.volumes.delete(name);
  berth.close();
}

/** Returns what finds the leaks. The server must have run a machine, since it opens some things at their first use. */
export async function noteBaseline(server: TestServer): Promise<() => Promise<string[]>> {
  await clearOut(server);
  let [baseline, since] = [[] as string[], Number.POSITIVE_INFINITY];
  const isSteady = await eventually(async () => {
    const now = await census(server);
    if (!now || now.join() !== baseline.join()) [baseline, since] = [now ?? [], performance.now()];
    return now !== undefined && performance.now() - since > 300;
  }, PATIENCE_MS);
  if (!isSteady) throw new Error("the idle server did not come to rest");

  return async () => {
    await clearOut(server);
    let leaked: string[] = [];
    await eventually(async () => {
      const now = await census(server);
      leaked = now ? without(now, baseline) : [`there are not ${READY_MACHINES} ready machines`];
      const thread = checkpointThread(server);
      if (leaked.some((item) => item === thread[0])) leaked = without(leaked, thread);
      return leaked.length === 0;
    }, PATIENCE_MS / 2);
    return leaked;
  };
}
