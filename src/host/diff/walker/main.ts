// The walker does one job on files that a guest wrote. As a process of its own it can use blocking calls, which are
// several times faster for many small files; it never holds up the server, and killing it frees all that it held.

import { readFileSync } from "node:fs";
import { BerthError } from "../../../contract/errors.ts";
import { measureTrees, packTrees } from "../../exports/pack.ts";
import { unpackTrees } from "../../exports/unpack.ts";
import { vetTree } from "../../images/foreign/vet.ts";
import { serveSurveys } from "../../observer/survey.ts";
import { performStep } from "../../rebuild/steps.ts";
import { packVmDisk } from "../../runtimes/microvm/reader/pack.ts";
import { listChanges } from "../changes.ts";
import { copyFileOut } from "../read-file.ts";
import type { Job } from "./jobs.ts";
import { openInput, openOutput } from "./pipes.ts";
import { refuse } from "./run.ts";

const output = openOutput(1);

function perform(job: Job): void {
  if (job.job === "read") copyFileOut(job, job.path, output);
  else if (job.job === "rebuild") output.write(Buffer.from(JSON.stringify(performStep(job))));
  else if (job.job === "survey") serveSurveys();
  else if (job.job === "packVmDisk") packVmDisk(job.file, output);
  else if (job.job === "unpack") unpackTrees(job, openInput(0));
  else if (job.job === "vet") output.write(Buffer.from(String(vetTree(job.directory, readFileSync(0)))));
  else if (job.job === "diff") {
    for (const change of listChanges(job)) output.write(Buffer.from(`${JSON.stringify(change)}\n`));
  } else if (job.job === "pack") packTrees(job, output);
  else output.write(Buffer.from(String(measureTrees(job))));
  output.flush();
}

try {
  perform(JSON.parse(process.argv[2] ?? "") as Job);
} catch (error) {
  if (!(error instanceof BerthError)) throw error;
  refuse(error);
}
