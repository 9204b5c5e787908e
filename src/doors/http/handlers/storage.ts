import { storageRoutes } from "../../../contract/api/storage.ts";
import { listImages } from "../../../core/storage/images.ts";
import { prune } from "../../../core/storage/prune.ts";
import { reportStorage } from "../../../core/storage/report.ts";
import { implement } from "../endpoint.ts";

export const storage = implement(storageRoutes, {
  listImages: ({ core, caller, query }) => listImages(core, caller, query),
  getStorage: ({ core, caller }) => reportStorage(core, caller),
  pruneStorage: ({ core, caller, body }) => prune(core, caller, body),
});
