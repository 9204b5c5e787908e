import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { z } from "zod";
import { ImageName, type ImportImage } from "../../../contract/api/images.ts";
import { BerthError } from "../../../contract/errors.ts";
import { MiB } from "../../../contract/units.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import type { ByteStream } from "../../interface/guest.ts";
import type { ImageWork } from "../../interface/images.ts";
import { streamThrough } from "../../linux/stream-through.ts";
import type { Image } from "../store.ts";
import { badImage } from "./errors.ts";
import { refuseRecipeName, type Site, takeIn } from "./intake.ts";
import { layOutCopy, layOutTarball } from "./layout.ts";
import { STAGE, STRANGER, skopeoCopy, UNPACKED } from "./skopeo.ts";

const ARCHIVE = "archive.tar";
const KINDS = "give a `docker save` archive, an OCI archive or a tar of a root file system; plain, gzip, xz or zstd";

const DockerIndex = z.array(z.object({ Config: z.string(), RepoTags: z.array(z.string()).nullish() })).min(1);
const OciIndex = z.object({
  manifests: z.array(z.object({ annotations: z.record(z.string(), z.string()).optional() })).min(1),
});

/** One image in an archive. */
interface Member {
  names: string[];
  /** What skopeo calls it. */
  from: string;
  unpack?: string;
}

/** Writes the tar that is in `file`, whatever its compression. */
async function receive(file: ByteStream, path: string, signal: AbortSignal | undefined) {
  const hash = createHash("sha256");
  let size = 0;
  let sent = 0;
  const explain = () =>
    sent ? badImage("it is damaged or cut short, and does not decompress") : badImage("it is empty", KINDS);
  async function* input() {
    for await (const piece of file) {
      sent += piece.length;
      yield piece;
    }
  }
  const flags = ["--decompress", "--stdout", "--force", "--quiet", "--memory=128MB"];
  async function* counted() {
    for await (const piece of streamThrough("zstd", flags, { input: input(), user: STRANGER, signal, explain })) {
      hash.update(piece);
      size += piece.length;
      yield piece;
    }
  }
  await pipeline(counted, createWriteStream(path, { mode: 0o644 }));
  return { digest: `sha256:${hash.digest("hex")}`, size };
}

/** A small file at the archive's top, parsed, if it is there and has this shape. */
async function peek<Shape extends z.ZodType>(path: string, name: string, shape: Shape, signal?: AbortSignal) {
  const absent = new Error("not in the archive");
  const explain = ({ said }: { said: string }) => (/^tar: \S+: Not found in archive/.test(said) ? absent : notTar());
  const input = createReadStream(path, { highWaterMark: MiB });
  using _input = { [Symbol.dispose]: () => input.destroy() };
  const pieces: Buffer[] = [];
  let length = 0;
  try {
    const args = ["--extract", "--to-stdout", "--file=-", name, `./${name}`];
    for await (const piece of streamThrough("tar", args, { input, user: STRANGER, signal, explain })) {
      length += piece.length;
      if (length > MiB) return undefined;
      pieces.push(piece);
    }
  } catch (error) {
    // It has one of the two spellings at most.
    if (error !== absent) throw error;
  }
  try {
    return shape.parse(JSON.parse(Buffer.concat(pieces).toString()));
  } catch {
    return undefined;
  }
}

const notTar = () => badImage("it is not a tar archive, or is cut short", KINDS);

/** Nothing for a root tarball. Newer Dockers save both indexes, and their own has the names. */
async function membersOf(path: string, signal?: AbortSignal): Promise<Member[] | undefined> {
  const at = `${STAGE}/${ARCHIVE}`;
  const docker = await peek(path, "manifest.json", DockerIndex, signal);
  if (docker)
    return docker.map((image, index) => ({ names: image.RepoTags ?? [], from: `docker-archive:${at}:@${index}` }));
  return (await peek(path, "index.json", OciIndex, signal))?.manifests.map(({ annotations = {} }, _index, all) => {
    const tag = annotations["org.opencontainers.image.ref.name"];
    const names = [annotations["io.containerd.image.name"] ?? [], tag ?? []].flat();
    // skopeo's own way of unpacking one needs root.
    return { names, from: `oci:${UNPACKED}${all.length > 1 ? `:${tag}` : ""}`, unpack: at };
  });
}

function choose(members: Member[], name: string | undefined): Member {
  const member = members.length === 1 ? members[0] : members.find(({ names }) => name && names.includes(name));
  if (member) return member;
  const names = members.flatMap((each) => each.names).filter(isName);
  throw new BerthError("invalid_argument", `the archive holds ${members.length} images`, {
    hint: names.length > 0 ? `name one of them: ${names.slice(0, 20).join(", ")}` : "save one image in an archive",
    field: "name",
  });
}

const isName = (name: string): boolean => ImageName.safeParse(name).success;

export function importArchive(
  site: Site,
  request: ImportImage & { file: ByteStream },
  work: ImageWork,
): Promise<Image> {
  refuseRecipeName(request.name);

  async function fetch(stage: string) {
    const path = join(stage, ARCHIVE);
    const layer = await receive(request.file, path, work.signal);
    work.onProgress("reading the archive");
    const members = await membersOf(path, work.signal);
    const member = members && choose(members, request.name);
    // A bare tag, such as "latest", says too little.
    const name = request.name ?? member?.names.find((each) => /[:/]/.test(each) && isName(each));
    if (name === undefined) {
      throw new BerthError("invalid_argument", "the archive does not name its image", {
        hint: "give it a name: berth image import FILE NAME",
        field: "name",
      });
    }
    if (!member) return { ...(await layOutTarball(stage, path, layer)), name };
    await skopeoCopy({ ...work, stage, ...member }).catch((error: unknown) => {
      work.signal?.throwIfAborted();
      throw badImage(messageOf(error).split("\n").at(-1)?.trim() ?? "");
    });
    await rm(path);
    return { ...(await layOutCopy(stage)), name };
  }
  return takeIn(site, { source: "archive", maxSize: request.maxSize, fetch }, work);
}
