import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { EVAL_LIMITS } from "../../contract/eval.ts";
import { unless } from "../../lib/system-errors.ts";
import type { HostEval } from "../interface/eval.ts";
import { cgroupAt } from "../linux/cgroups.ts";
import { unusedId } from "../linux/unused-id.ts";
import { homeCgroup } from "../machines/boot-record.ts";
import type { Site } from "../machines/site.ts";
import { prepareRoot, type WorkerRoot } from "./confinement.ts";
import { startWorker, type Worker, type WorkerKind } from "./worker.ts";

/** A worker takes far longer to start than most code takes to run, so after each use a fresh one waits this long. */
const SPARE_MS = 120_000;
const SPARES = 4;

/** `programs` holds the built bundles. Workers that an earlier server left are ended. */
export async function openEval(
  { home, log, network, cgroups }: Pick<Site, "home" | "log" | "network" | "cgroups">,
  { programs, cores }: { programs: string; cores: number[] },
): Promise<HostEval> {
  const directory = join(home.run, "eval");
  const links = join(directory, "links");
  const cgroupPath = `${homeCgroup(home)}/eval`;
  await cgroupAt(cgroups, cgroupPath).destroy();
  for (const id of (await unless("ENOENT", readdir(links))) ?? []) await network.detach(id);
  await rm(directory, { recursive: true, force: true });

  let site: Promise<{ root: WorkerRoot; user: number }> | undefined;
  async function prepare(): Promise<{ root: WorkerRoot; user: number }> {
    await mkdir(links, { recursive: true, mode: 0o700 });
    await cgroupAt(cgroups, cgroupPath).create();
    return { root: await prepareRoot(join(directory, "root"), programs), user: await unusedId("eval") };
  }

  let [started, running] = [0, 0];
  async function start(kind: WorkerKind): Promise<Worker> {
    const name = String(++started);
    site ??= prepare().catch((error: unknown) => {
      site = undefined;
      throw error;
    });
    const cgroup = cgroupAt(cgroups, `${cgroupPath}/${name}`);
    return startWorker(kind, { ...(await site), directory: join(directory, name), cgroup, cores });
  }

  const warn = (err: unknown): void => log.warn({ err }, "cannot look after an eval worker");
  const release = (worker: Worker): Promise<void> => Promise.resolve(worker[Symbol.asyncDispose]()).catch(warn);
  const spares = new Map<string, Promise<Worker>>();
  const keyOf = ({ language, memory }: WorkerKind): string => `${language} ${memory}`;

  function dropSpare(key: string): void {
    spares.get(key)?.then(release, warn);
    spares.delete(key);
  }

  function keepSpare(kind: WorkerKind): void {
    const key = keyOf(kind);
    if (spares.has(key)) return;
    for (const oldest of [...spares.keys()].slice(0, 1 - SPARES)) dropSpare(oldest);
    const spare = start(kind);
    spares.set(key, spare);
    spare.catch(warn);
    setTimeout(() => spares.get(key) === spare && dropSpare(key), SPARE_MS).unref();
  }

  async function take(kind: WorkerKind): Promise<Worker> {
    const pending = spares.get(keyOf(kind));
    spares.delete(keyOf(kind));
    // Its failure is in the log already.
    const spare = await pending?.catch(() => undefined);
    if (spare?.isAlive()) return spare;
    if (spare) void release(spare);
    return start(kind);
  }

  return {
    async run({ id, policy, ...job }, signal) {
      if (running >= EVAL_LIMITS.atOnceOnHost) {
        throw new BerthError("no_capacity", `the host is busy with ${running} evals`, {
          hint: "try again in a moment",
        });
      }
      running++;
      await using held = new AsyncDisposableStack();
      held.defer(() => {
        running--;
      });
      const worker = await take(job);
      held.defer(() => void release(worker).then(() => keepSpare({ language: job.language, memory: job.memory })));
      if (!policy) return await worker.run(job, signal);

      await mkdir(join(links, id));
      held.defer(() => rm(join(links, id), { recursive: true }));
      await network.attach({ machineId: id, namespacePath: worker.networkNamespace, policy });
      held.defer(() => network.detach(id));
      return await worker.run({ ...job, trusted: network.trusted }, signal);
    },
  };
}
