import { ConnectionError } from "./errors.ts";
import type { Source } from "./files.ts";
import type { BuildImageSettings, ImageProgress, ImportImageSettings, PullImageSettings } from "./types/images.ts";
import type { Image } from "./types/storage.ts";
import type { CallOptions, Listing } from "./types/values.ts";
import type { Api, Call } from "./wire/api.ts";
import type { RouteName } from "./wire/routes.ts";

type ImageEvent = ({ type: "progress" } & ImageProgress) | { type: "done"; image: Image };

export interface AddImageOptions extends CallOptions {
  onProgress?: (progress: ImageProgress) => void;
}

/** Images are the whole host's. Any key lists them, and only the operator's changes them. */
export interface Images {
  /** Newest first. Of several with one name, the first is the one that the name means. */
  list(options?: CallOptions): Listing<Image>;
  /** Builds one of Berth's own images afresh: `debian-13`, `ubuntu-24.04` or `agents`. */
  build(recipe: string, options?: BuildImageSettings & AddImageOptions): Promise<Image>;
  /**
   * Has the server fetch an image from a registry.
   *
   * @example
   * const image = await berth.images.pull("ubuntu:24.04");
   * await berth.machines.create({ image: image.name });
   */
  pull(reference: string, options?: PullImageSettings & AddImageOptions): Promise<Image>;
  /** Adds an OCI archive, a `docker save` archive or a root tarball: a local file's path, or its bytes. */
  import(file: Source, options?: ImportImageSettings & AddImageOptions): Promise<Image>;
  /** By name or digest. It throws `in_use` while a machine or a snapshot stands on it. */
  delete(image: string, options?: CallOptions): Promise<void>;
}

export function imagesOf(api: Api): Images {
  async function add(route: RouteName, call: Call, onProgress: AddImageOptions["onProgress"]): Promise<Image> {
    let image: Image | undefined;
    for await (const event of api.lines<ImageEvent>(route, call)) {
      if (event.type === "done") image = event.image;
      else onProgress?.({ stage: event.stage, detail: event.detail });
    }
    if (image) return image;
    throw new ConnectionError("the server stopped before the image was ready", { hint: "try again", connected: true });
  }

  return {
    list: ({ signal } = {}) => api.list("listImages", { signal }),
    build: (recipe, { signal, onProgress, ...rest } = {}) =>
      add("buildImage", { json: { recipe, ...rest }, signal }, onProgress),
    pull: (reference, { signal, onProgress, ...rest } = {}) =>
      add("pullImage", { json: { reference, ...rest }, signal }, onProgress),
    async import(file, { signal, onProgress, ...query } = {}) {
      const upload = typeof file === "string" ? await (await import("./local/disk.ts")).sourceAt(file) : file;
      return add("importImage", { query, upload, signal }, onProgress);
    },
    delete: (image, { signal } = {}) => api.json("deleteImage", { params: { image }, signal }),
  };
}
