// An OCI layout of one image with plain layers, which is what umoci unpacks.
import { hash } from "node:crypto";
import { constants } from "node:fs";
import { mkdir, open, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { MiB } from "../../../contract/units.ts";
import { ARCHITECTURE, badImage, wrongPlatform } from "./errors.ts";

export const TAG = "image";
export const BLOBS = "blobs/sha256";
const MEDIA = "application/vnd.oci.image";

export interface Layout {
  /** The image's ENV. */
  variables: Record<string, string>;
  /** What its user should know. */
  notes: string[];
}

const Blob = z.object({ digest: z.string().regex(/^sha256:[0-9a-f]{64}$/), size: z.int() });
type Blob = z.output<typeof Blob>;
const Manifest = z.object({ config: Blob, layers: z.array(Blob).max(1000) });
const Config = z.object({
  os: z.string().max(32),
  architecture: z.string().max(32),
  config: z
    .object({ Env: z.array(z.string()).nullish(), User: z.string().nullish(), WorkingDir: z.string().nullish() })
    .nullish(),
  rootfs: z.object({ diff_ids: z.array(z.string()) }),
});

const pathOf = (stage: string, { digest }: Blob): string => join(stage, BLOBS, digest.slice("sha256:".length));

/** skopeo wrote it, from what a stranger sent. */
async function readJson<Shape extends z.ZodType>(path: string, shape: Shape): Promise<z.output<Shape>> {
  await using file = await open(path, constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const stats = await file.stat();
  try {
    if (stats.isFile() && stats.size <= 4 * MiB) return shape.parse(JSON.parse(await file.readFile("utf8")));
  } catch {
    // The parser's message would quote the bytes.
  }
  throw badImage("it is not a container image", "name an image, and not a chart or another artifact");
}

/** Each layer's digest is also the one that umoci checks it against. */
async function describe(stage: string, layers: Blob[], expected = layers.map((layer) => layer.digest)): Promise<void> {
  async function put(kind: string, value: object) {
    const json = Buffer.from(JSON.stringify(value));
    const blob = { mediaType: `${MEDIA}.${kind}.v1+json`, digest: `sha256:${hash("sha256", json)}`, size: json.length };
    // By a rename, which replaces a link and does not follow it.
    await writeFile(join(stage, kind), json);
    await rename(join(stage, kind), pathOf(stage, blob));
    return blob;
  }
  const config = { os: "linux", architecture: ARCHITECTURE, rootfs: { type: "layers", diff_ids: expected } };
  const manifest = await put("manifest", {
    schemaVersion: 2,
    config: await put("config", config),
    layers: layers.map((layer) => ({ ...layer, mediaType: `${MEDIA}.layer.v1.tar` })),
  });
  const named = { ...manifest, annotations: { "org.opencontainers.image.ref.name": TAG } };
  await writeFile(join(stage, "index.json"), JSON.stringify({ schemaVersion: 2, manifests: [named] }));
  await writeFile(join(stage, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
}

/** A root tarball is an image of one layer. */
export async function layOutTarball(stage: string, file: string, layer: Blob): Promise<Layout> {
  await mkdir(join(stage, BLOBS));
  await rename(file, pathOf(stage, layer));
  await describe(stage, [layer]);
  return { variables: {}, notes: [] };
}

/** Completes the layout around what skopeo has put in `BLOBS`. */
export async function layOutCopy(stage: string): Promise<Layout> {
  const manifest = await readJson(join(stage, BLOBS, "manifest.json"), Manifest);
  const { os, architecture, config, rootfs } = await readJson(pathOf(stage, manifest.config), Config);
  if (os !== "linux" || architecture !== ARCHITECTURE) throw wrongPlatform(`${os}/${architecture}`);
  if (rootfs.diff_ids.length !== manifest.layers.length) throw badImage("it lacks some of its layers");
  await describe(stage, manifest.layers, rootfs.diff_ids);

  const pairs = (config?.Env ?? []).flatMap((entry): [string, string][] => {
    const [, name, value = ""] = /^([^=\0]+)=([^\0]*)$/.exec(entry) ?? [];
    // HOME belongs to the image's USER, and each user here has their own.
    return name && name !== "HOME" ? [[name, value]] : [];
  });
  const unused = (key: string, value: string | null | undefined, flag: string) =>
    !value || /^(root|0|0:0|\/|\/root)$/.test(value)
      ? []
      : `its ${key} is not applied: run commands with ${flag} ${value.slice(0, 200)} to get it`;
  return {
    variables: Object.fromEntries(pairs),
    notes: [unused("USER", config?.User, "--user"), unused("WORKDIR", config?.WorkingDir, "--cwd")].flat(),
  };
}
