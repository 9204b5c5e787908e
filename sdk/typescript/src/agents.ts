import { type Command, commandFrom } from "./command.ts";
import type { CommandInfo, StartSettings } from "./types/commands.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

export type AgentName = "claude" | "codex" | "gemini" | "opencode" | "pi";

export interface AgentSettings extends Pick<StartSettings, "cwd" | "env" | "user" | "timeout" | "attach"> {
  /** Run to the end with no permission prompt, and no terminal. */
  unattended?: boolean;
  /** More flags for the agent. */
  args?: readonly string[];
  /** Start it without an API key: it has been logged in some other way. */
  ownLogin?: boolean;
  terminal?: { cols: number; rows: number };
}

export interface AgentRun extends Command {
  /** The disk as it was just before the agent started. */
  readonly snapshotId: string;
}

export interface MachineAgents {
  /**
   * Takes a snapshot and starts a coding agent, as a command that outlives this client.
   *
   * @example
   * const run = await machine.agents.start("claude", "fix the failing test", { cwd: "/root/app", unattended: true });
   * console.log((await run.result()).stdout, await machine.diff({ from: run.snapshotId }).toArray());
   */
  start(agent: AgentName, prompt: string, options?: AgentSettings & CallOptions): Promise<AgentRun>;
}

export function machineAgents(api: Api, machine: string): MachineAgents {
  return {
    async start(agent, prompt, { signal, ...settings } = {}) {
      const call = { params: { machine }, json: { agent, prompt, ...settings }, signal };
      const { snapshotId, ...info } = await api.json<CommandInfo & { snapshotId: string }>("startAgent", call);
      return Object.assign(commandFrom(api, info), { snapshotId });
    },
  };
}
