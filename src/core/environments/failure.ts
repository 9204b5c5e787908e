import type { Command } from "../../contract/api/commands.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Core } from "../core.ts";
import { recordDecisions } from "../network/decisions.ts";
import { denialsOf } from "../network/denials.ts";
import type { Step } from "./steps.ts";

const TAIL_LINES = 10;
const DENIALS_NAMED = 5;

/** The machine's own advice names the machine, which is about to go. */
function adviceOn({ timedOut, reason }: Command): { why: string; hint: string } | undefined {
  if (timedOut) return { why: "it ran past its timeout", hint: "give the recipe a longer stepTimeout" };
  const shortOf = /^out of (memory|disk)/.exec(reason ?? "")?.[1];
  return shortOf ? { why: `it ran out of ${shortOf}`, hint: `give the recipe more ${shortOf}` } : undefined;
}

/** Why a step's command failed, with the end of its output and whatever the gateway refused it. */
export async function stepFailure(core: Core, step: Step, command: Command, output: string): Promise<BerthError> {
  await recordDecisions(core);
  const denied = (await denialsOf(core.db, command.machineId)).slice(0, DENIALS_NAMED);
  const refusals = denied.map(({ target, reason }) => `${target} (${reason})`).join(", ");
  const { why, hint } = adviceOn(command) ?? {
    why: command.reason ?? `it exited with code ${command.exitCode}`,
    hint: refusals
      ? `the gateway refused ${refusals}; add what the step needs to allow`
      : step.work.kind === "clone"
        ? "check the URL; for a private repository, bind a secret to its host and grant it"
        : `mend that and try again, which repeats no earlier step; \`berth logs ${command.id}\` has all of its output`,
  };
  const tail = output.trim() === "" ? [] : ["its output ends:", ...output.trimEnd().split("\n").slice(-TAIL_LINES)];
  const message = [`the step "${step.title}" failed: ${why}`, tail.join("\n  ")].join("\n").trimEnd();
  return new BerthError("build_failed", message, { hint, field: step.field });
}

/** Says where in the recipe an error arose, so that a client can name the line. */
export function atField(error: unknown, field: string): unknown {
  if (!(error instanceof BerthError)) return error;
  return new BerthError(error.code, error.message, { hint: error.hint, field, cause: error });
}
