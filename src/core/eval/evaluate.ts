import type { EvalResult, Evaluate } from "../../contract/api/eval.ts";
import { BerthError } from "../../contract/errors.ts";
import { EVAL_LIMITS, type EvalJob, type EvalLimit } from "../../contract/eval.ts";
import type { Decision } from "../../contract/network/control.ts";
import { closedPolicy, NO_MACHINE, type Policy } from "../../contract/network/policy.ts";
import { formatDuration, formatSize } from "../../contract/units.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { recordDecisions, summariseBursts } from "../network/decisions.ts";
import { checkPresets } from "../network/policy.ts";
import { record } from "../timeline/record.ts";

const DECISIONS_KEPT = 100;

function jobOf(input: Evaluate): EvalJob {
  const { bash, ts, files = {}, stdin = "", env = {} } = input;
  const code = bash ?? ts;
  if (code === undefined || (bash !== undefined && ts !== undefined)) {
    throw new BerthError("invalid_argument", "eval needs either bash or ts", { hint: "give exactly one of them" });
  }
  const parents = (path: string): string[] => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
  const clash = Object.keys(files)
    .flatMap(parents)
    .find((parent) => Object.hasOwn(files, parent));
  if (clash !== undefined) {
    throw new BerthError("invalid_argument", `${JSON.stringify(clash)} is given as a file and as a directory`, {
      hint: "rename one of them",
      field: "files",
    });
  }
  const { timeout = EVAL_LIMITS.timeoutDefault, memory = EVAL_LIMITS.memoryDefault } = input;
  return { language: bash === undefined ? "ts" : "bash", code, files, stdin, env, timeout, memory };
}

function explain(limit: EvalLimit, { timeout, memory }: EvalJob): { exitCode: number; reason: string } {
  const more = (flag: string): string => `raise --${flag}, or use a machine`;
  const { filesBytes, files, pathBytes, valueBytes } = EVAL_LIMITS;
  return {
    time: { exitCode: 124, reason: `the code ran for more than ${formatDuration(timeout)}: ${more("timeout")}` },
    memory: { exitCode: 137, reason: `the code needed more than ${formatSize(memory)} of memory: ${more("memory")}` },
    files: {
      exitCode: 1,
      reason: `the code left more than ${formatSize(filesBytes)} or ${files} changed files: delete what need not come back`,
    },
    name: {
      exitCode: 1,
      reason: `the code left a file whose path has a NUL or more than ${pathBytes} bytes: rename or delete it`,
    },
    value: {
      exitCode: 1,
      reason: `the code's value is more than ${formatSize(valueBytes)} of JSON: write it to a file`,
    },
  }[limit];
}

async function policyOf(core: Core, { allow = [], deny = [] }: Evaluate): Promise<Policy | undefined> {
  await checkPresets(core, [...allow, ...deny]);
  return allow.length > 0 ? { ...closedPolicy(NO_MACHINE), mode: "allowlist", allow, deny } : undefined;
}

/** Runs code with no machine. A client that goes away ends it. */
export async function evaluate(core: Core, caller: Caller, input: Evaluate, signal: AbortSignal): Promise<EvalResult> {
  requireScope(caller, "operate");
  const job = jobOf(input);
  const policy = await policyOf(core, input);
  const id = newId("eval");
  using held = new DisposableStack();
  held.use(await core.evals.enter(caller.projectId));
  signal.throwIfAborted();
  const decisions: Decision[] = [];
  core.evals.decisions.set(id, decisions);
  held.defer(() => core.evals.decisions.delete(id));

  const { language, code } = job;
  await record(core.db, caller, {
    kind: "eval.started",
    data: { id, language, code },
    summary: `eval --${language} ${code}`,
  });
  const began = performance.now();
  let ending = { exitCode: null as number | null, reason: "it was cut short" as string | null };
  try {
    const { end, ...outcome } = await core.host.eval.run({ ...job, id, policy }, signal);
    const { exitCode, reason } = typeof end === "number" ? { exitCode: end, reason: null } : explain(end, job);
    ending = { exitCode, reason };
    const duration = Math.round(performance.now() - began) / 1000;
    if (policy) await recordDecisions(core);
    const denied = new Set(decisions.filter(({ kind }) => kind === "denied").map(({ target }) => target));
    return {
      ...outcome,
      exitCode,
      reason,
      timedOut: end === "time",
      denied: [...denied].slice(0, DECISIONS_KEPT),
      duration,
    };
  } finally {
    const network = summariseBursts(decisions).map(({ kind, target, rule, count }) => ({ kind, target, rule, count }));
    const data = { id, ...ending, network: network.slice(0, DECISIONS_KEPT) };
    await record(core.db, caller, {
      kind: "eval.ended",
      data,
      summary: `eval ended: ${ending.reason ?? `exit ${ending.exitCode}`}`,
    });
  }
}
