import { z } from "zod";
import { DiffQuery } from "../../../contract/api/diff.ts";
import type { Effect } from "../../../contract/api/effects.ts";
import { CreateSnapshot, Fork, Rollback, type Snapshot } from "../../../contract/api/snapshots.ts";
import { diffMachine } from "../../../core/diff/diff.ts";
import { forkMachine } from "../../../core/snapshots/fork.ts";
import { listSnapshots } from "../../../core/snapshots/inspect.ts";
import { rollbackMachine } from "../../../core/snapshots/rollback.ts";
import { createSnapshot } from "../../../core/snapshots/take.ts";
import { printable } from "../../../lib/printable.ts";
import { fitting, pageOf } from "../budget.ts";
import { checked, tool } from "../tool.ts";
import { cursor, machine } from "./arguments.ts";
import { machineLine } from "./machines.ts";

const DIFF_LINES = 50_000;
const live = z.boolean().optional().describe("With memory and running processes, on the tiers that can.");

const snapshotLine = ({ id, name, cause, createdAt }: Snapshot): string =>
  `${id}${name ? ` "${name}"` : ""} (${cause}, ${createdAt})`;

export const effectLine = ({ id, state, method, target, status, reason }: Effect): string =>
  printable(`${id} ${state}: ${method} ${target}${status ? ` (${status})` : ""}${reason ? `: ${reason}` : ""}`);

export const snapshotTool = tool({
  name: "snapshot",
  description:
    "Save a machine's whole disk in milliseconds, as before anything risky; list its snapshots; or see what has changed since one.",
  input: z.object({
    machine,
    action: z.enum(["take", "list", "diff"]).default("take"),
    name: z.string().optional().describe("For take, a name for it. For diff, the snapshot; by default the latest."),
    path: z.string().optional().describe("For diff: only this path, and with the changed lines."),
    live,
    cursor,
  }),
  async run(input, { core, caller, settings, signal }) {
    const { machine: reference, name, path } = input;
    if (input.action === "take") {
      return `took ${snapshotLine(await createSnapshot(core, caller, reference, checked(CreateSnapshot, { name, live: input.live })))}`;
    }
    if (input.action === "list") {
      const { items } = await listSnapshots(core, caller, { machine: reference, limit: 1000 });
      return pageOf(items.map(snapshotLine).reverse(), input.cursor, settings.budget, "no snapshots");
    }
    const query = { ...checked(DiffQuery, { from: name, path }), patch: path !== undefined };
    const lines: string[] = [];
    for await (const change of await diffMachine(core, caller, reference, query, signal)) {
      lines.push(
        `${change.change} ${printable(change.path)}`,
        ...(change.patch?.trimEnd().split("\n", DIFF_LINES) ?? []),
      );
      if (lines.length < DIFF_LINES) continue;
      lines.push("[and more: narrow it with path]");
      break;
    }
    return pageOf(lines, input.cursor, settings.budget, "nothing has changed");
  },
});

export const forkTool = tool({
  name: "fork",
  description:
    "Copy a machine, to try several things side by side. Forks share its task's memory, and it keeps running.",
  input: z.object({
    machine,
    name: z.string().optional().describe("With a count above 1, the forks are NAME-1, NAME-2 and so on."),
    count: z.int().default(1),
    speculative: z.boolean().optional().describe("Its writes to other servers are held until a person keeps it."),
    live,
  }),
  async run({ machine: reference, ...request }, { core, caller, involved }) {
    const { forks } = await forkMachine(core, caller, reference, checked(Fork, request));
    for (const fork of forks) if (fork.machine) involved.machines.add(fork.machine.id);
    return forks
      .map((fork) => (fork.machine ? machineLine(fork.machine) : `${fork.name} failed: ${fork.error?.detail}`))
      .join("\n");
  },
});

export const rollbackTool = tool({
  name: "rollback",
  description:
    "Put a machine's disk back as a snapshot has it. Its running commands end. It can be undone, and it lists what was sent to other servers since, which cannot.",
  input: z.object({ machine, snapshot: z.string().describe("An id, or a name among this machine's snapshots.") }),
  async run({ machine: reference, snapshot }, { core, caller, settings }) {
    const { undo, effects, effectCount } = await rollbackMachine(
      core,
      caller,
      reference,
      checked(Rollback, { snapshot }),
    );
    const lines = [`rolled back to ${snapshot}${undo ? `; to undo that, roll back to ${undo.id}` : ""}`];
    if (effectCount > 0)
      lines.push(`${effectCount} writes to other servers since then were not undone:`, ...effects.map(effectLine));
    return fitting(lines, settings.budget).join("\n");
  },
});
