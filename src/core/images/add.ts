// Images are the whole host's, and a pull is a request from the host itself, so only the operator adds them.
import { Readable } from "node:stream";
import type { BuildImage, ImageEvent, ImportImage, PullImage } from "../../contract/api/images.ts";
import type { ByteStream } from "../../host/interface/guest.ts";
import type { HostImage, ImageWork } from "../../host/interface/images.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { checkDiskRoom } from "../machines/admission.ts";
import { presentImage } from "../storage/images.ts";

type Events = Promise<AsyncIterable<ImageEvent>>;

/** Resolves at the first progress, so that a refusal before it is an ordinary error, and an upload has ended. */
async function add(
  core: Core,
  caller: Caller,
  signal: AbortSignal,
  make: (work: ImageWork) => Promise<HostImage>,
): Events {
  requireOperator(caller, "operate");
  checkDiskRoom(await core.host.capacity());
  const begun = Promise.withResolvers<void>();
  const progress = new Readable({ objectMode: true, read: () => undefined });
  const made = make({
    signal,
    onProgress(stage, detail) {
      progress.push({ type: "progress", stage, detail } satisfies ImageEvent);
      begun.resolve();
    },
  }).finally(() => progress.push(null));
  await Promise.race([begun.promise, made]);

  return (async function* events() {
    yield* progress as AsyncIterable<ImageEvent>;
    const image = presentImage(await made);
    core.log.info({ ...image, actor: caller.actor }, "added an image");
    yield { type: "done", image };
  })();
}

export const buildImage = (core: Core, caller: Caller, request: BuildImage, signal: AbortSignal): Events =>
  add(core, caller, signal, (work) => core.host.images.build(request, work));

export const pullImage = (core: Core, caller: Caller, request: PullImage, signal: AbortSignal): Events =>
  add(core, caller, signal, (work) => core.host.images.pull(request, work));

export const importImage = (
  core: Core,
  caller: Caller,
  request: ImportImage & { file: ByteStream },
  signal: AbortSignal,
): Events => add(core, caller, signal, (work) => core.host.images.import(request, work));
