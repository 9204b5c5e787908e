// The server's side of the surveyor: one process for all disks, which is started when needed and ends when idle.
import { spawn } from "node:child_process";
import { setPriority } from "node:os";
import { createInterface } from "node:readline";
import { createTurns } from "../../lib/turns.ts";
import type { Job } from "../diff/walker/jobs.ts";
import type { Survey } from "../interface/observer.ts";
import type { SurveyAnswer, SurveyJob } from "./survey.ts";

const IDLE_MS = 60_000;
/** Each holds a list in memory. */
const AT_ONCE = 4;
const NICENESS = 10;

type Ask = (job: SurveyJob) => Promise<Survey>;

function start(program: string, onEnd: () => void): Ask {
  const args = ["--max-semi-space-size=4", program, JSON.stringify({ job: "survey" } satisfies Job)];
  const child = spawn(process.execPath, args, { cwd: "/", env: {}, stdio: ["pipe", "pipe", "ignore"] });
  const waiting = new Map<number, PromiseWithResolvers<Survey>>();
  const end = (why: unknown): void => {
    onEnd();
    clearTimeout(idle);
    child.stdin.destroy();
    for (const { reject } of waiting.values()) reject(new Error(`the surveyor ended: ${String(why)}`));
  };
  const idle = setTimeout(() => waiting.size === 0 && end("idle"), IDLE_MS).unref();
  child.on("error", end).on("close", (code, signal) => end(signal ?? code));
  child.stdin.on("error", end);
  if (child.pid) setPriority(child.pid, NICENESS);
  createInterface(child.stdout).on("line", (line) => {
    const answer = JSON.parse(line) as SurveyAnswer;
    if ("error" in answer) waiting.get(answer.id)?.reject(new Error(answer.error));
    else waiting.get(answer.id)?.resolve(answer.survey);
    waiting.delete(answer.id);
    idle.refresh();
  });
  return (job) => {
    const answer = Promise.withResolvers<Survey>();
    waiting.set(job.id, answer);
    child.stdin.write(`${JSON.stringify(job)}\n`);
    return answer.promise;
  };
}

/** `program` is the built walker.js. */
export function createSurveyor(program: string): (job: Omit<SurveyJob, "id">) => Promise<Survey> {
  const turns = createTurns();
  const lanes = Array.from({ length: AT_ONCE }, (_, lane) => String(lane));
  let running: Ask | undefined;
  let asked = 0;
  return (job) => {
    const id = ++asked;
    return turns.take(lanes.find((lane) => !turns.busy(lane)) ?? String(id % AT_ONCE), () => {
      const ask: Ask =
        running ??
        start(program, () => {
          if (running === ask) running = undefined;
        });
      running = ask;
      return ask({ ...job, id });
    });
  };
}
