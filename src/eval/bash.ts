import type { Bash, BashOptions } from "just-bash";
import { EVAL_DIRECTORY } from "../contract/eval.ts";
import type { Runner } from "./language.ts";
import type { Requester } from "./network.ts";
import type { Files } from "./workspace.ts";

/** It needs threads and files of its own, which a worker lacks. */
const LEFT_OUT = ["sqlite3"];

/** Time and memory are the limits. just-bash's own counters would end honest work early. */
const COUNTERS = [
  "maxCommandCount",
  "maxLoopIterations",
  "maxAwkIterations",
  "maxSedIterations",
  "maxJqIterations",
  "maxWorkUnits",
  "maxArrayElements",
  "maxQueryElements",
  "maxCsvRows",
  "maxCsvCells",
];

function curlThrough(request: Requester): NonNullable<BashOptions["fetch"]> {
  return (url, { method, headers, body, followRedirects, timeoutMs } = {}) =>
    request(url, {
      method,
      headers: [...new Headers(headers)],
      body,
      redirect: followRedirects === false ? "manual" : "follow",
      signal: timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined,
    });
}

async function filesOf({ fs }: Bash): Promise<Files> {
  const files: Files = new Map();
  for (const path of fs.getAllPaths()) {
    if (!path.startsWith(`${EVAL_DIRECTORY}/`) || !(await fs.lstat(path)).isFile) continue;
    files.set(path.slice(EVAL_DIRECTORY.length + 1), Buffer.from(await fs.readFileBuffer(path)));
  }
  return files;
}

export async function prepareBash(): Promise<Runner> {
  const { Bash, getCommandNames } = await import("just-bash");
  const commands = getCommandNames().filter((name) => !LEFT_OUT.includes(name)) as BashOptions["commands"];
  // Its own guards patch the globals that `fetch` needs. The walls here are the kernel's.
  const settings = { commands, cwd: EVAL_DIRECTORY, defenseInDepth: false };
  await new Bash(settings).exec("echo warm | cat");

  return async ({ job, files, print, request }) => {
    const allowed = job.timeout * 1000;
    const bash = new Bash({
      ...settings,
      env: { HOME: EVAL_DIRECTORY, ...job.env },
      files: Object.fromEntries([...files].map(([path, bytes]) => [`${EVAL_DIRECTORY}/${path}`, bytes])),
      fetch: curlThrough(request),
      executionLimits: {
        ...Object.fromEntries(COUNTERS.map((name) => [name, Number.MAX_SAFE_INTEGER])),
        maxExecutionTimeMs: allowed,
      },
    });
    await bash.fs.mkdir("/tmp", { recursive: true });
    const started = performance.now();
    const { exitCode, stdout, stderr } = await bash.exec(job.code, { stdin: job.stdin, rawScript: true });
    print("stdout", stdout);
    print("stderr", stderr);
    if (exitCode === 124 && performance.now() - started >= allowed - 5) return { limit: "time" };
    return { exitCode, files: await filesOf(bash) };
  };
}
