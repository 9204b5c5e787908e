import { z } from "zod";
import { GiB, MiB } from "../units.ts";
import { bytes, lines, type Routes } from "./route.ts";
import { Image } from "./storage.ts";
import { size, text } from "./values.ts";

export const ImageName = z
  .string()
  .regex(/^[a-z0-9][\w.:/@-]{0,254}$/i, "must be up to 255 letters, digits and . _ - : / @, such as shop:1.2")
  .refine((name) => !/^[0-9a-f]{12,64}$/.test(name), "must not look like a digest");

const HOST = String.raw`[a-zA-Z0-9][a-zA-Z0-9.-]*(:\d{1,5})?`;
const PART = "[a-z0-9][a-z0-9._-]*";
const Reference = z
  .string()
  .max(255)
  .regex(
    new RegExp(String.raw`^(${HOST}/)?${PART}(/${PART})*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`),
    "must be [REGISTRY/]NAME[:TAG][@DIGEST], in lower case and with no scheme, such as ubuntu:24.04",
  );

const maxSize = size(MiB, 1024 * GiB)
  .default(20 * GiB)
  .describe("It is refused if it unpacks to more than this.");

export const BuildImage = z
  .strictObject({
    recipe: text(255),
    mirror: z
      .string()
      .max(2048)
      .regex(/^(https?|file):\/\/[!-~]+$/, "must be an http, https or file URL")
      .optional()
      .describe("An apt mirror, in place of the host's."),
  })
  .meta({ id: "BuildImage" });
export type BuildImage = z.output<typeof BuildImage>;

export const PullImage = z
  .strictObject({
    reference: Reference,
    name: ImageName.optional().describe("By default, the reference."),
    login: z
      .strictObject({ username: text(1024).min(1), password: text(16_384).min(1) })
      .optional()
      .describe("For this pull alone. It is not stored."),
    insecure: z.boolean().optional().describe("Accept plain HTTP, and a certificate that the host does not trust."),
    maxSize,
  })
  .meta({ id: "PullImage" });
export type PullImage = z.output<typeof PullImage>;

export const ImportImage = z.strictObject({
  name: ImageName.optional().describe(
    "By default, its name in the archive. It also picks one of several images there.",
  ),
  maxSize,
});
export type ImportImage = z.output<typeof ImportImage>;

export const ImageEvent = z
  .discriminatedUnion("type", [
    z.object({
      type: z.literal("progress"),
      stage: z.string(),
      detail: z.string().optional().describe("How far the stage has got."),
    }),
    z.object({ type: z.literal("done"), image: Image }),
  ])
  .meta({ id: "ImageEvent" });
export type ImageEvent = z.output<typeof ImageEvent>;

/** Closing the connection cancels the work, and a repeat does it again. */
const adding = { method: "POST", response: lines(ImageEvent), rejoins: true } as const;

export const imageRoutes = {
  buildImage: {
    ...adding,
    path: "/v1/image-builds",
    summary: "Build one of Berth's own images. For the operator",
    body: BuildImage,
  },
  pullImage: {
    ...adding,
    path: "/v1/image-pulls",
    summary: "Add an image from an OCI registry. For the operator",
    body: PullImage,
  },
  importImage: {
    ...adding,
    path: "/v1/image-imports",
    summary: "Add an image from an OCI archive, a `docker save` archive or a root tarball. For the operator",
    query: ImportImage,
    body: bytes(),
  },
  deleteImage: {
    method: "DELETE",
    path: "/v1/images/{image}",
    summary: "Remove an image that nothing uses, by its name or digest. For the operator",
  },
} as const satisfies Routes;
