// One worker, from its start to the release of all that it held. It is used once.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { z } from "zod";
import { EvalFile, EvalPath } from "../../contract/api/eval.ts";
import { dictionary } from "../../contract/dictionary.ts";
import { EVAL_LIMITS, type EvalJob, type WorkerJob, type WorkerMessage } from "../../contract/eval.ts";
import { readMessages } from "../../contract/network/control.ts";
import { MiB } from "../../contract/units.ts";
import { within } from "../../lib/waiting.ts";
import type { EvalOutcome } from "../interface/eval.ts";
import type { Cgroup } from "../linux/cgroups.ts";
import { type WorkerRoot, workerSpec } from "./confinement.ts";

/** For Node and the worker's own program, beyond what the code may use. */
const OWN_MEMORY = 128 * MiB;
const START_DEADLINE_MS = 60_000;
/** Bash ends itself when its time is up, and then reports its output. */
const GRACE_MS = { bash: 1000, ts: 0 };

const Message: z.ZodType<WorkerMessage> = z.discriminatedUnion("type", [
  z.object({ type: z.literal(["ready", "truncated"]) }),
  z.object({ type: z.literal("output"), stream: z.enum(["stdout", "stderr"]), text: z.string() }),
  z.object({ type: z.literal("limit"), limit: z.enum(["time", "memory", "files", "value"]) }),
  z.object({
    type: z.literal("end"),
    exitCode: z.int().transform((code) => code & 255),
    value: z.unknown().optional(),
    files: dictionary(z.string(), EvalFile),
    deleted: z.array(EvalPath),
  }),
]);

export type WorkerKind = Pick<EvalJob, "language" | "memory">;

export interface Worker extends AsyncDisposable {
  networkNamespace: string;
  isAlive(): boolean;
  run(job: WorkerJob, signal: AbortSignal): Promise<EvalOutcome>;
}

/** Gathers what a worker says, within bounds that it is not trusted to keep. */
function listen(channel: Duplex) {
  const outcome: Omit<EvalOutcome, "end"> = { stdout: "", stderr: "", truncated: false, files: {}, deleted: [] };
  const ready = Promise.withResolvers<boolean>();
  const ended = Promise.withResolvers<EvalOutcome["end"] | "died">();
  readMessages(channel, (line) => {
    const message = Message.parse(line);
    if (message.type === "ready") ready.resolve(true);
    else if (message.type === "limit") ended.resolve(message.limit);
    else if (message.type === "end") {
      if (!Object.keys(message.files).every((path) => EvalPath.safeParse(path).success)) return ended.resolve("name");
      Object.assign(outcome, { value: message.value, files: message.files, deleted: message.deleted });
      ended.resolve(message.exitCode);
    } else if (
      message.type === "output" &&
      outcome.stdout.length + outcome.stderr.length + message.text.length <= EVAL_LIMITS.outputBytes
    ) {
      outcome[message.stream] += message.text;
    } else outcome.truncated = true;
  });
  const died = (): void => {
    ready.resolve(false);
    ended.resolve("died");
  };
  channel.on("error", died).on("close", died);
  return { outcome, ready: ready.promise, ended: ended.promise };
}

export async function startWorker(
  kind: WorkerKind,
  place: { directory: string; cgroup: Cgroup; cores: number[]; root: WorkerRoot; user: number },
): Promise<Worker> {
  const { directory, cgroup, cores, root, user } = place;
  await using undo = new AsyncDisposableStack();
  undo.defer(() => rm(directory, { recursive: true, force: true }));
  undo.defer(() => cgroup.destroy());
  await mkdir(directory, { mode: 0o700 });
  await cgroup.create();
  await cgroup.limit({ cpus: 1, cores, memory: kind.memory + OWN_MEMORY, pids: 64 });
  await writeFile(
    join(directory, "config.json"),
    JSON.stringify(workerSpec({ ...kind, root, user, cgroupPath: cgroup.guestPath })),
  );

  const pidFile = join(directory, "pid");
  const flags = ["--detach", "--no-new-keyring", "--preserve-fds", "1", "--pid-file", pidFile, "--bundle", directory];
  const runc = spawn("runc", ["--root", join(directory, "runc"), "run", ...flags, "eval"], {
    stdio: ["ignore", "ignore", "pipe", "pipe"],
    env: { PATH: process.env.PATH },
    timeout: START_DEADLINE_MS,
  });
  const channel = runc.stdio[3] as Duplex;
  undo.defer(() => void channel.destroy());
  let said = "";
  runc.stderr?.setEncoding("utf8").on("data", (text: string) => {
    said = (said + text).slice(0, 4000);
  });
  const closed = new Promise((resolve) => runc.on("close", resolve));
  const { outcome, ready, ended } = listen(channel);
  await once(runc, "exit");
  if (!(await within(ready, START_DEADLINE_MS))) throw new Error(`an eval worker did not start: ${said.trim()}`);

  async function causeOfDeath(): Promise<"memory"> {
    await within(closed, 1000);
    if (
      (await cgroup.oomKills()) > 0 ||
      /out of memory|is_heap_oom|invalid (array|table) (length|size)|invalid size/i.test(said)
    )
      return "memory";
    throw new Error(`an eval worker died: ${said.trim()}`);
  }

  const networkNamespace = `/proc/${Number(await readFile(pidFile, "utf8"))}/ns/net`;
  const held = undo.move();
  return {
    networkNamespace,
    isAlive: () => !channel.destroyed,
    async run(job, signal) {
      channel.write(`${JSON.stringify(job)}\n`);
      const end = (await within(ended, job.timeout * 1000 + GRACE_MS[job.language], signal)) ?? "time";
      signal.throwIfAborted();
      return { ...outcome, end: end === "died" ? await causeOfDeath() : end };
    },
    [Symbol.asyncDispose]: () => held.disposeAsync(),
  };
}
