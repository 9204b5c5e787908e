import { z } from "zod";
import { type Attempt, Decide, SaveCheckpoint, TriedQuery, taskRoutes } from "../../../contract/api/tasks.ts";
import { dictionary } from "../../../contract/dictionary.ts";
import { getBrief } from "../../../core/tasks/brief.ts";
import { getCheckpoint, saveCheckpoint } from "../../../core/tasks/checkpoints.ts";
import { decide } from "../../../core/tasks/decisions.ts";
import { setPrompt } from "../../../core/tasks/tasks.ts";
import { searchAttempts } from "../../../core/tasks/tried.ts";
import { pageOf } from "../budget.ts";
import { checked, tool } from "../tool.ts";
import { cursor } from "./arguments.ts";

function attemptLines({ command, outcome, exitCode, times, machineName, why, output }: Attempt): string[] {
  const how = `${outcome}${exitCode ? `, exit ${exitCode}` : ""}${times > 1 ? `, ${times}×` : ""}, in ${machineName}`;
  const tail = output.trimEnd().split("\n").slice(-4).filter(Boolean);
  return [
    `$ ${command.slice(0, 300)}${why ? `  # ${why}` : ""}`,
    `  ${how}`,
    ...tail.map((line) => `  | ${line.slice(0, 200)}`),
  ];
}

export const memoryTool = tool({
  name: "memory",
  description:
    "Your task's memory. It is kept outside machines, so it outlives rollback, deletion and your own context. " +
    "brief: where the task stands; start with this when you resume. prompt: note what was asked (text). " +
    "save: store your plan and progress (data, and text as a note). load: read that back. " +
    "decide: note a choice (text, why, rejected). tried: search earlier commands and how they ended (text).",
  input: z.object({
    machine: z.string().describe("A machine, for its current task, or a task's id."),
    action: z.enum(["brief", "prompt", "save", "load", "decide", "tried"]),
    text: z.string().optional(),
    data: dictionary(z.string(), z.unknown()).optional(),
    snapshot: z.boolean().optional().describe("For save: keep the disk with it, so that both come back together."),
    why: z.string().optional(),
    rejected: z.array(z.string()).optional(),
    cursor,
  }),
  async run(
    { machine: task, action, text, data, snapshot, why, rejected, cursor: skipped },
    { core, caller, settings },
  ) {
    switch (action) {
      case "brief":
        return (await getBrief(core, caller, task, { budget: Math.min(50_000, Math.floor(settings.budget / 4)) })).text;
      case "prompt":
        await setPrompt(
          core,
          caller,
          task,
          checked(z.object({ text: taskRoutes.updateTask.body.shape.prompt }), { text }).text,
        );
        return "noted";
      case "save": {
        const saved = await saveCheckpoint(core, caller, task, checked(SaveCheckpoint, { data, note: text, snapshot }));
        return `saved as version ${saved.version} of task ${saved.taskId}`;
      }
      case "load": {
        const { checkpoint } = await getCheckpoint(core, caller, task, {});
        const lines = checkpoint ? JSON.stringify(checkpoint.data, null, 1).split("\n") : [];
        return pageOf(lines, skipped, settings.budget, "nothing is saved yet");
      }
      case "decide":
        await decide(core, caller, task, checked(Decide, { text, why, rejected }));
        return "noted";
      case "tried": {
        const { items } = await searchAttempts(core, caller, task, checked(TriedQuery, { query: text, limit: 30 }));
        return pageOf(items.flatMap(attemptLines), skipped, settings.budget, "nothing like that was tried");
      }
    }
  },
});
