// A step that is a command. Builds that come to it together share one machine and one run, and each streams its output.
import type { Command } from "../../contract/api/commands.ts";
import type { BuildEvent, BuildQuery } from "../../contract/api/environments.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Workplace } from "../../store/tables/environments.ts";
import type { Caller } from "../access/caller.ts";
import { runUnderKey } from "../commands/keys.ts";
import { readOutput } from "../commands/output.ts";
import { type Launch, startCommand } from "../commands/start.ts";
import type { Core } from "../core.ts";
import { destroy } from "../machines/delete.ts";
import { lookUpMachine, type MachineRow } from "../machines/rows.ts";
import type { Build } from "./builds.ts";
import { type CachedStep, useCached } from "./cache.ts";
import { stepFailure } from "./failure.ts";
import { inStepTurn, makeStepMachine, saveStep } from "./step-machines.ts";
import { digestOf, type Step } from "./steps.ts";

export interface Job {
  build: Build;
  step: Step;
  place: Workplace;
  /** Seconds. */
  timeout: number;
  /** The output that the client already has. */
  seen?: Pick<BuildQuery, "command" | "cursor"> | undefined;
}

type CommandFor = (machine: MachineRow) => Launch | Promise<Launch>;

const COMMAND_KEY = "build step";
const TAIL_CHARACTERS = 2000;

interface Run {
  machine: MachineRow;
  commandId: string;
  /** Another build began it, with another size, network or timeout. */
  onOtherTerms: boolean;
}

/** Joins the run of this step, or starts one. The caller holds the step's turn. */
async function joinOrStart(core: Core, caller: Caller, { place, timeout }: Job, commandFor: CommandFor): Promise<Run> {
  const name = `build-${place.key.slice(0, 24)}`;
  const terms = digestOf([place.terms, timeout]);
  const found = await lookUpMachine(core.db, caller.projectId, name);
  if (found?.stepKey === place.key) {
    const run = await runUnderKey(core.db, found.id, COMMAND_KEY);
    if (run?.state === "running" || (run?.exitCode === 0 && run.createdAt >= place.notBefore))
      return { machine: found, commandId: run.id, onOtherTerms: fromJson(found.labels).terms !== terms };
    await destroy(core, caller, found, "its step is tried again");
  }
  const machine = await makeStepMachine(core, caller, place, { name, labels: { terms } });
  const { row } = await startCommand(core, caller, machine.id, {
    ...(await commandFor(machine)),
    timeout,
    key: COMMAND_KEY,
  });
  return { machine, commandId: row.id, onOtherTerms: false };
}

async function* follow(
  core: Core,
  caller: Caller,
  { build, seen }: Job,
  command: string,
): AsyncGenerator<BuildEvent, { ended: Command; tail: string }> {
  const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  const options = { cursor: seen?.command === command ? seen.cursor : 0, follow: true, signal: build.signal };
  let tail = "";
  for await (const event of await readOutput(core, caller, command, options)) {
    if (event.type === "end") return { ended: event.command, tail };
    const text =
      event.type === "cut"
        ? `\n[${event.bytes} bytes were dropped]\n`
        : decoders[event.stream].decode(event.data, { stream: true });
    tail = (tail + text).slice(-TAIL_CHARACTERS);
    yield { type: "output", text, command, cursor: event.cursor };
  }
  build.signal.throwIfAborted();
  throw new BerthError("unavailable", "the step's output broke off", { hint: "build again to join it" });
}

export async function* runStep(
  core: Core,
  caller: Caller,
  job: Job,
  commandFor: CommandFor,
): AsyncGenerator<BuildEvent, CachedStep> {
  const { build, place, step } = job;
  for (;;) {
    await build.note();
    const run = await inStepTurn(
      core,
      place.key,
      async () => (await useCached(core.db, place)) ?? joinOrStart(core, caller, job, commandFor),
    );
    if ("snapshotId" in run) return run;
    const { ended, tail } = yield* follow(core, caller, job, run.commandId);
    // A cancellation interrupts the command, and is the better explanation.
    await build.note();
    if (ended.exitCode !== 0) {
      if (run.onOtherTerms) continue;
      throw await stepFailure(core, step, ended, tail);
    }
    try {
      return await saveStep(core, caller, place, run.machine);
    } catch (error) {
      // A build that takes nothing from the cache has replaced the machine.
      if (!hasCode(error, "not_found")) throw error;
    }
  }
}
