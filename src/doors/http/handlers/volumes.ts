import { volumeRoutes } from "../../../contract/api/volumes.ts";
import { createVolume, deleteVolume, listVolumes } from "../../../core/volumes/volumes.ts";
import { implement } from "../endpoint.ts";

export const volumes = implement(volumeRoutes, {
  createVolume: ({ core, caller, body }) => createVolume(core, caller, body),
  listVolumes: ({ core, caller, query }) => listVolumes(core, caller, query),
  deleteVolume: ({ core, caller, params }) => deleteVolume(core, caller, params.volume),
});
