// Times `true` from a thread of its own, for a suite whose main thread is busy serving.
import { strictEqual } from "node:assert";
import { once } from "node:events";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { Berth } from "@berth/sdk";
import { sample, timed } from "./samples.ts";

interface Job {
  url: string;
  apiKey: string;
  machine: string;
  count: number;
  warmUp: number;
}

export async function execTimes(job: Job): Promise<number[]> {
  const [samples] = (await once(new Worker(import.meta.filename, { workerData: job }), "message")) as [number[]];
  return samples;
}

if (!isMainThread) {
  const { url, apiKey, machine, count, warmUp } = workerData as Job;
  const ref = new Berth({ url, apiKey }).machines.ref(machine);
  const exec = (): Promise<number> => timed(async () => strictEqual((await ref.exec(["true"])).exitCode, 0));
  parentPort?.postMessage(await sample(count, exec, warmUp));
}
