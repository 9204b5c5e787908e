// The tools that give an agent a person's say. Each is listed only if that person asked for it.
import { z } from "zod";
import { Reject } from "../../../contract/api/effects.ts";
import { ChangeNetwork } from "../../../contract/api/network.ts";
import { approveEffect, rejectEffect } from "../../../core/effects/approve.ts";
import { listEffects } from "../../../core/effects/inspect.ts";
import { keepMachine } from "../../../core/effects/keep.ts";
import { changeNetwork } from "../../../core/network/network.ts";
import { pageOf } from "../budget.ts";
import { checked, tool } from "../tool.ts";
import { cursor, machine } from "./arguments.ts";
import { required } from "./machines.ts";
import { effectLine } from "./snapshots.ts";

export const allowTool = tool({
  name: "allow",
  needs: "network",
  description: "Let a machine reach more of the network.",
  input: z.object({
    machine,
    rules: z.array(z.string()).describe("[METHOD ]HOST[:PORT][/PATH], or @apt, @npm, @pip, @docker, @github."),
  }),
  async run({ machine: reference, rules }, { core, caller }) {
    const { mode, allow } = await changeNetwork(core, caller, reference, checked(ChangeNetwork, { allow: rules }));
    return `network: ${mode}: ${allow.slice(-50).join(", ")}`;
  },
});

export const grantTool = tool({
  name: "grant",
  needs: "secrets",
  description:
    "Let a machine use a secret of this project. It gets a placeholder that works only at the secret's hosts.",
  input: z.object({ machine, secret: z.string().describe("NAME, or VARIABLE=NAME.") }),
  async run({ machine: reference, secret }, { core, caller }) {
    const { secrets } = await changeNetwork(core, caller, reference, checked(ChangeNetwork, { secrets: [secret] }));
    return secrets.map(({ variable, hosts }) => `$${variable} works at ${hosts.join(", ")}`).join("\n");
  },
});

export const effectsTool = tool({
  name: "effects",
  needs: "effects",
  description:
    "List a task's writes to other servers, approve or reject a held one, or keep a speculative fork, which sends all that it holds.",
  input: z.object({
    action: z.enum(["list", "approve", "reject", "keep"]),
    machine: machine.optional().describe("For list and keep."),
    effect: z.string().optional().describe("For approve and reject."),
    reason: z.string().optional().describe("For reject."),
    cursor,
  }),
  async run({ action, machine: reference, effect, reason, cursor: skipped }, { core, caller, settings }) {
    if (action === "approve")
      return effectLine(await approveEffect(core, caller, required(effect, "effect", action), {}));
    if (action === "reject") {
      return effectLine(
        await rejectEffect(core, caller, required(effect, "effect", action), checked(Reject, { reason })),
      );
    }
    const effects =
      action === "keep"
        ? (await keepMachine(core, caller, required(reference, "machine", action), {})).effects
        : (await listEffects(core, caller, { machine: reference, order: "newest", limit: 1000 })).items;
    return pageOf(
      effects.map(effectLine),
      skipped,
      settings.budget,
      action === "keep" ? "kept; it held no writes" : "no writes",
    );
  },
});
