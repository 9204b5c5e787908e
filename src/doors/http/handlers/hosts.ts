import { hostRoutes } from "../../../contract/api/hosts.ts";
import { drainHost, undrainHost } from "../../../core/hosts/drain.ts";
import { forgetHost } from "../../../core/hosts/forget.ts";
import { getHost, listHosts } from "../../../core/hosts/inspect.ts";
import { moveMachine } from "../../../core/hosts/move.ts";
import { recoverMachine } from "../../../core/hosts/recover.ts";
import { implement } from "../endpoint.ts";

export const hosts = implement(hostRoutes, {
  listHosts: ({ core, caller, query }) => listHosts(core, caller, query),
  getHost: ({ core, caller, params }) => getHost(core, caller, params.host),
  drainHost: ({ core, caller, params }) => drainHost(core, caller, params.host),
  undrainHost: ({ core, caller, params }) => undrainHost(core, caller, params.host),
  forgetHost: ({ core, caller, params }) => forgetHost(core, caller, params.host),
  moveMachine: ({ core, caller, params, body }) => moveMachine(core, caller, params.machine, body),
  recoverMachine: ({ core, caller, params }) => recoverMachine(core, caller, params.machine),
});
