// What a server believes of a host's answers. A host runs hostile machines, and may have been taken over by one.
import { z } from "zod";
import { Change } from "../../contract/api/diff.ts";
import { EvalResult } from "../../contract/api/eval.ts";
import { Accelerator, Isolation } from "../../contract/api/machines.ts";

export const Text = z.string();
export const Texts = z.array(Text);
export const Amount = z.number();
export const Bytes = z.instanceof(Uint8Array) as z.ZodType<Uint8Array>;

export const Capacity = z.object({
  cpus: Amount,
  memory: Amount,
  memoryAvailable: Amount,
  diskRoom: Amount,
  diskTrouble: z.boolean().optional(),
  tiers: z.array(Isolation),
});

export const Image = z.object({
  name: Text,
  digest: Text,
  bytes: Amount,
  createdAt: Text,
  source: Text.optional(),
  imported: z.boolean().optional(),
});
export const Progress = z.tuple([Text, Text.optional()]);

export const Space = z.object({ size: Amount, free: Amount, onHost: Amount });
export const Breakdown = z.object({
  used: Amount,
  heldForDeleted: Amount,
  tools: z.object({ count: Amount, bytes: Amount }),
  ballast: Amount,
});

const Boot = z.object({ machineId: Text, generation: z.int() });
export const BootStatus = Boot.extend({
  asleep: z.boolean(),
  paused: z.boolean(),
  fellBack: Text.optional(),
  accelerator: Accelerator.optional(),
});
export const BootUsage = z.object({ cpuSeconds: Amount, memory: Amount, pids: Amount });
export const BootActivity = Boot.extend({ cpuSeconds: Amount, trafficBytes: Amount });
export const BootCounters = Boot.extend({
  ...BootUsage.shape,
  state: z.enum(["awake", "asleep", "ended"]),
  trafficBytes: Amount.nullable(),
});

const Ended = z.object({ outputBytes: z.int(), shortOf: z.enum(["memory", "disk"]).optional() });
export const CommandEnd = z.discriminatedUnion("type", [
  Ended.extend({
    type: z.literal("exit"),
    code: z.int().nullable(),
    signal: z.int().nullable(),
    timedOut: z.boolean(),
    at: z.int().optional(),
  }),
  Ended.extend({ type: z.literal("interrupted"), reason: Text }),
]);
export const LogEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("output"), stream: z.enum(["stdout", "stderr"]), data: Bytes, cursor: z.int() }),
  z.object({ type: z.literal("cut"), bytes: z.int(), cursor: z.int() }),
]);
export const LogSummary = z.object({ id: Text, bytes: Amount, modifiedAt: Amount });

const Period = z.object({ from: Amount, to: Amount });
export const ProgramReport = Period.extend({
  programs: z.array(z.object({ path: Text, count: Amount })),
  count: Amount,
  missed: Texts,
});
export const Survey = z.object({
  mark: Amount,
  changes: z.array(
    Period.extend({
      path: Text,
      change: Change.shape.change.optional(),
      added: Amount,
      changed: Amount,
      deleted: Amount,
    }),
  ),
  missed: Text.optional(),
  tookMs: Amount,
});

export const EvalOutcome = EvalResult.pick({
  stdout: true,
  stderr: true,
  truncated: true,
  value: true,
  files: true,
  deleted: true,
}).extend({ end: z.union([z.int(), z.enum(["time", "memory", "files", "name", "value"])]) });
