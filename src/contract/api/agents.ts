import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Command, StartCommand, TerminalSize } from "./commands.ts";
import type { Routes } from "./route.ts";
import { text } from "./values.ts";

export const AgentName = z.enum(["claude", "codex", "gemini", "opencode", "pi"]);
export type AgentName = z.output<typeof AgentName>;

export const StartAgent = StartCommand.pick({ cwd: true, env: true, user: true, timeout: true, attach: true })
  .extend({
    agent: AgentName,
    prompt: text(100_000)
      .refine((prompt) => prompt.trim() !== "", "must not be empty")
      .describe("Text for the agent. No shell reads it."),
    unattended: z.boolean().optional().describe("Run to the end with no permission prompt, and no terminal."),
    args: z.array(text(LIMITS.argumentBytes)).max(256).optional().describe("More flags for the agent."),
    ownLogin: z.boolean().optional().describe("Start it without an API key: it has been logged in some other way."),
    terminal: TerminalSize.optional(),
  })
  .meta({ id: "StartAgent" });
export type StartAgent = z.output<typeof StartAgent>;

export const AgentRun = Command.extend({
  snapshotId: z.string().describe("The disk as it was just before the agent started."),
}).meta({ id: "AgentRun" });
export type AgentRun = z.output<typeof AgentRun>;

export const agentRoutes = {
  startAgent: {
    method: "POST",
    path: "/v1/machines/{machine}/agents",
    summary: "Take a snapshot, and start a coding agent as a command",
    body: StartAgent,
    response: AgentRun,
    status: 201,
  },
} as const satisfies Routes;
