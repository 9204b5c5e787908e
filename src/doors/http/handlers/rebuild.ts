import { packageRoutes } from "../../../contract/api/packages.ts";
import { rebuildRoutes } from "../../../contract/api/rebuild.ts";
import { applyPackages, getPackages } from "../../../core/packages/manifest.ts";
import { getLastRebuild, rebuildMachine } from "../../../core/rebuild/rebuild.ts";
import { implement } from "../endpoint.ts";

export const rebuild = implement(
  { ...rebuildRoutes, ...packageRoutes },
  {
    rebuildMachine: ({ core, caller, params, body, signal }) =>
      rebuildMachine(core, caller, params.machine, body, signal),
    getLastRebuild: ({ core, caller, params }) => getLastRebuild(core, caller, params.machine),
    getPackages: ({ core, caller, params, query, signal }) =>
      getPackages(core, caller, params.machine, { ...query, signal }),
    applyPackages: ({ core, caller, params }) => applyPackages(core, caller, params.machine),
  },
);
