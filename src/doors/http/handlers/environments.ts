import { environmentRoutes } from "../../../contract/api/environments.ts";
import { buildEnvironment } from "../../../core/environments/build.ts";
import { cancelBuild } from "../../../core/environments/builds.ts";
import { uploadToBuild } from "../../../core/environments/copy-step.ts";
import { deleteEnvironment } from "../../../core/environments/delete.ts";
import { getEnvironment, listEnvironments } from "../../../core/environments/rows.ts";
import { implement } from "../endpoint.ts";

export const environments = implement(environmentRoutes, {
  buildEnvironment: ({ core, caller, query, body, signal }) =>
    buildEnvironment(core, caller, { ...body, ...query }, signal),
  uploadToBuild: ({ core, caller, params, body, signal }) => uploadToBuild(core, caller, params, body, signal),
  cancelBuild: ({ core, caller, params }) => cancelBuild(core, caller, params.build),
  listEnvironments: ({ core, caller, query }) => listEnvironments(core, caller, query),
  getEnvironment: ({ core, caller, params }) => getEnvironment(core, caller, params.environment),
  deleteEnvironment: ({ core, caller, params }) => deleteEnvironment(core, caller, params.environment),
});
