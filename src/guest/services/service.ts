// Keeps one service running.
import { closeSync, fchownSync } from "node:fs";
import type { ServiceSpec, ServiceStatus } from "../../contract/guest/calls.ts";
import type { Boot } from "../boot/boot.ts";
import { causeOf, report } from "../failures.ts";
import { Descriptor, pipe } from "../linux/descriptor.ts";
import { libc, SIGNAL } from "../linux/libc.ts";
import type { Child, ExitStatus } from "../linux/spawn.ts";
import { endTree } from "../process-trees.ts";
import { explainFailure, planProgram, startProgram } from "../programs.ts";
import type { ServiceLog } from "./log.ts";
import { isReady } from "./readiness.ts";

const FIRST_BACKOFF_MS = 100;
const LONGEST_BACKOFF_MS = 30_000;
/** A run this long resets the back-off. */
const STEADY_MS = 10_000;
/** For what a service leaves behind when its first process exits. */
const LEFTOVER_GRACE_MS = 1000;

export interface Service {
  status: ServiceStatus;
  /** Resolves once its whole tree is gone. */
  stop(graceMs: number): Promise<void>;
}

export const treeOfService = (name: string) => `service-${name}`;

export function superviseService(options: {
  spec: ServiceSpec;
  log: ServiceLog;
  boot: Boot;
  previous?: Pick<ServiceStatus, "restarts" | "lastExit">;
}): Service {
  const { spec, log } = options;
  const tree = treeOfService(spec.name);
  const { restarts = 0, lastExit = null } = options.previous ?? {};
  const status: ServiceStatus = { name: spec.name, state: "starting", pid: null, restarts, lastExit };
  let stopping = false;
  let wake = () => {};

  /** Resolves when `work` does, or at once when the service is stopped. */
  function untilStopped(work: Promise<unknown>): Promise<void> {
    return new Promise((resolve) => {
      wake = resolve;
      void work.then(() => resolve());
      if (stopping) resolve();
    });
  }

  function start(): Child & { output: Descriptor } {
    const program = planProgram(spec, { terminal: false });
    const { reader, writer } = pipe();
    const output = new Descriptor(reader);
    try {
      fchownSync(writer, program.user.uid, program.user.gid);
      return { ...startProgram(tree, program, [undefined, writer, writer]), output };
    } catch (cause) {
      output.close();
      throw new Error(explainFailure(program, cause).message, { cause });
    } finally {
      closeSync(writer);
    }
  }

  async function copyOutput(output: Descriptor): Promise<void> {
    using _output = output;
    for await (const piece of output) await log.append(piece);
  }

  async function watchReadiness(pid: number): Promise<void> {
    const since = performance.now();
    while (spec.port !== undefined && status.pid === pid && !(await isReady(spec.port, spec.readyPath))) {
      // Closely at first, since a request may be waiting, and seldom for one that never listens.
      await Bun.sleep(Math.min(Math.max(10, (performance.now() - since) / 20), 2000));
    }
    if (status.pid === pid) status.state = "ready";
  }

  async function runOnce(): Promise<ExitStatus> {
    const child = start();
    status.pid = child.pid;
    const copied = copyOutput(child.output).catch((error: unknown) => report(`the log of ${spec.name}`, error));
    void watchReadiness(child.pid);
    const exit = await child.exited;
    status.pid = null;
    status.state = "backoff";
    // Its children would keep the port from the next run.
    if (!stopping) await endTree(tree, LEFTOVER_GRACE_MS);
    await Promise.race([copied, Bun.sleep(250)]);
    return exit;
  }

  async function supervise(): Promise<void> {
    await untilStopped(options.boot.admit(spec));
    // An earlier agent may have left it running, with nobody reading its output.
    await endTree(tree, LEFTOVER_GRACE_MS);
    for (let backoffMs = FIRST_BACKOFF_MS; !stopping; backoffMs = Math.min(backoffMs * 2, LONGEST_BACKOFF_MS)) {
      status.state = "starting";
      const since = performance.now();
      const exit = await runOnce().then(
        (result) => ({ ...result, error: null }),
        (error: unknown) => ({ code: null, signal: null, error: causeOf(error).slice(0, 1024) }),
      );
      status.state = "backoff";
      status.lastExit = { ...exit, at: new Date().toISOString() };
      if (exit.error !== null) await log.append(Buffer.from(`berth: ${exit.error}\n`));
      if (performance.now() - since >= STEADY_MS) backoffMs = FIRST_BACKOFF_MS;
      await untilStopped(Bun.sleep(backoffMs));
      if (!stopping) status.restarts++;
    }
  }

  const supervised = supervise().catch((error: unknown) => report(`service ${spec.name}`, error));
  return {
    status,
    async stop(graceMs) {
      stopping = true;
      wake();
      await endTree(tree, graceMs);
      // Its first process may have moved itself to another cgroup.
      if (status.pid !== null) libc.kill(-status.pid, SIGNAL.SIGKILL);
      await supervised;
    },
  };
}
