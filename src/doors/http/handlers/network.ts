import { networkRoutes } from "../../../contract/api/network.ts";
import { changeNetwork, getNetwork } from "../../../core/network/network.ts";
import { implement } from "../endpoint.ts";

export const network = implement(networkRoutes, {
  getNetwork: ({ core, caller, params }) => getNetwork(core, caller, params.machine),
  changeNetwork: ({ core, caller, params, body }) => changeNetwork(core, caller, params.machine, body),
});
