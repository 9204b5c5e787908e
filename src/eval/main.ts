// An eval worker. It runs one job and ends. The host confines it, and trusts nothing that it says.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { WORKER_CHANNEL, type WorkerJob } from "../contract/eval.ts";
import { prepareBash } from "./bash.ts";
import { networkFor } from "./network.ts";
import { createOutput, finish, send } from "./report.ts";
import { prepareTypeScript } from "./typescript.ts";
import { changesBetween, unpack } from "./workspace.ts";

const [language, memory] = process.argv.slice(2);
const run = await (language === "bash" ? prepareBash() : prepareTypeScript(Number(memory)));
send({ type: "ready" });

// The host's end closes when the server dies, and then nobody waits for a result.
const lines = createInterface(createReadStream("", { fd: WORKER_CHANNEL })).on("close", () =>
  process.kill(process.pid, "SIGKILL"),
);
const job = JSON.parse(await new Promise<string>((resolve) => lines.once("line", resolve))) as WorkerJob;

const before = unpack(job.files);
const print = createOutput();
// Left uncaught, this would not end the process, which waits for its read of the channel.
const ended = await run({ job, files: new Map(before), print, request: networkFor(job) }).catch((error: unknown) => {
  print("stderr", `${job.language}: ${String(error)}\n`);
  return { exitCode: 1, files: before };
});
finish("limit" in ended ? ended : { ...ended, ...changesBetween(before, ended.files) });
