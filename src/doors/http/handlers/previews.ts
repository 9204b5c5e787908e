import { previewRoutes } from "../../../contract/api/previews.ts";
import { listPorts, parsePort } from "../../../core/ports/ports.ts";
import { createPreviewLink, listPreviews, revokePreview } from "../../../core/previews/links.ts";
import { upgradeNeeded } from "../../ports/tunnel.ts";
import { implement } from "../endpoint.ts";

export const previews = implement(previewRoutes, {
  createPreviewLink: ({ core, caller, params, body }) =>
    createPreviewLink(core, caller, params.machine, { ...body, port: parsePort(params.port) }),
  listPreviews: ({ core, caller, params }) => listPreviews(core, caller, params.machine),
  revokePreview: ({ core, caller, params }) => revokePreview(core, caller, params.machine, parsePort(params.port)),
  listPorts: ({ core, caller, params }) => listPorts(core, caller, params.machine),
  // A request that does ask for the upgrade never comes this way.
  connectToPort: () => Promise.reject(upgradeNeeded()),
});
