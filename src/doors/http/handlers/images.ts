import { imageRoutes } from "../../../contract/api/images.ts";
import { buildImage, importImage, pullImage } from "../../../core/images/add.ts";
import { removeImage } from "../../../core/images/remove.ts";
import { implement } from "../endpoint.ts";

export const images = implement(imageRoutes, {
  buildImage: ({ core, caller, body, signal }) => buildImage(core, caller, body, signal),
  pullImage: ({ core, caller, body, signal }) => pullImage(core, caller, body, signal),
  importImage: ({ core, caller, query, body, signal }) => importImage(core, caller, { ...query, file: body }, signal),
  deleteImage: ({ core, caller, params }) => removeImage(core, caller, params.image),
});
