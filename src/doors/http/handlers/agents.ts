import { agentRoutes } from "../../../contract/api/agents.ts";
import { startAgent } from "../../../core/agents/start.ts";
import { implement } from "../endpoint.ts";

export const agents = implement(agentRoutes, {
  startAgent: ({ core, caller, params, body }) => startAgent(core, caller, params.machine, body),
});
