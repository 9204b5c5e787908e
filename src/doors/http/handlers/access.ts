import { accessRoutes } from "../../../contract/api/access.ts";
import { identify } from "../../../core/access/authenticate.ts";
import { createKey, deleteKey, listKeys } from "../../../core/access/keys.ts";
import { createProject, deleteProject, listProjects } from "../../../core/access/projects.ts";
import { implement } from "../endpoint.ts";

export const access = implement(accessRoutes, {
  whoAmI: ({ core, caller }) => identify(core, caller),
  createProject: ({ core, caller, body }) => createProject(core, caller, body.name),
  listProjects: ({ core, caller, query }) => listProjects(core, caller, query),
  deleteProject: ({ core, caller, params }) => deleteProject(core, caller, params.project),
  createKey: ({ core, caller, body }) => createKey(core, caller, body),
  listKeys: ({ core, caller, query }) => listKeys(core, caller, query),
  deleteKey: ({ core, caller, params }) => deleteKey(core, caller, params.key),
});
