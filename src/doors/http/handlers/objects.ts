import { objectRoutes } from "../../../contract/api/objects.ts";
import { offload } from "../../../core/objects/offload.ts";
import { implement } from "../endpoint.ts";

export const objects = implement(objectRoutes, {
  offload: ({ core, caller, body }) => offload(core, caller, body),
});
