// A step that puts a file or a directory in place. The server keeps no uploads: a build names each by its digest, asks
// for the bytes only if the step is not cached, and streams them straight into the step's machine.
import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import type { BuildEvent } from "../../contract/api/environments.ts";
import type { SentFile } from "../../contract/api/recipes.ts";
import { BerthError } from "../../contract/errors.ts";
import type { ByteStream } from "../../host/interface/guest.ts";
import { eventually } from "../../lib/waiting.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Workplace } from "../../store/tables/environments.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { filesOf } from "../files/files.ts";
import { destroy } from "../machines/delete.ts";
import { type Build, findBuild } from "./builds.ts";
import { type CachedStep, useCached } from "./cache.ts";
import { makeStepMachine, saveStep } from "./step-machines.ts";

interface Copy {
  place: Workplace;
  file: SentFile;
}

async function copy(core: Core, caller: Caller, { place, file }: Copy, content: ByteStream, signal: AbortSignal) {
  const { path, user, mode, upload } = file;
  const digest = createHash("sha256");
  // By hand, since tar may stop reading before the end, and the digest is of all of it.
  const source = content[Symbol.asyncIterator]();
  async function* hashed(): ByteStream {
    for (let piece = await source.next(); !piece.done; piece = await source.next()) {
      digest.update(piece.value);
      yield piece.value;
    }
  }
  const machine = await makeStepMachine(core, caller, place);
  try {
    const files = filesOf(core, caller, machine.id);
    const bits = mode === undefined ? undefined : Number.parseInt(mode.replace("o", ""), 8);
    if (upload?.kind === "tar") await files.writeTree({ path, user }, hashed(), signal);
    else await files.write({ path, user, mode: bits }, hashed(), signal);
    for await (const _ of hashed());
    if (upload && digest.digest("hex") !== upload.digest) {
      throw new BerthError("conflict", `what was sent for ${path} is not what the recipe's digest names`, {
        hint: "a file may have changed during the build; build again",
      });
    }
    return await saveStep(core, caller, place, machine);
  } catch (error) {
    await destroy(core, caller, machine, "its step failed");
    throw error;
  }
}

export async function* copyStep(
  core: Core,
  caller: Caller,
  build: Build,
  what: Copy,
): AsyncGenerator<BuildEvent, CachedStep> {
  const { content = "", upload } = what.file;
  if (!upload) return copy(core, caller, what, Readable.from([Buffer.from(content)]), build.signal);
  await build.note({ awaited: toJson(what) });
  yield { type: "upload", digest: upload.digest };
  const arrived = core.db
    .selectFrom("cachedSteps")
    .select("key")
    .where("key", "=", what.place.key)
    .where("createdAt", ">=", what.place.notBefore);
  await eventually(async () => Boolean(await arrived.executeTakeFirst()), Number.POSITIVE_INFINITY, build.signal);
  build.signal.throwIfAborted();
  return (await useCached(core.db, what.place)) ?? (yield* copyStep(core, caller, build, what));
}

export async function uploadToBuild(
  core: Core,
  caller: Caller,
  target: { build: string; digest: string },
  content: ByteStream,
  signal: AbortSignal,
): Promise<void> {
  const { awaited } = await findBuild(core, caller, target.build);
  const what = awaited && fromJson(awaited);
  if (!what || what.file.upload?.digest !== target.digest) {
    throw new BerthError("not_found", `build ${target.build} is not waiting for that upload`, {
      hint: "send each upload when the build's stream asks for it; another build may have brought this one",
    });
  }
  await copy(core, caller, what, content, signal);
}
