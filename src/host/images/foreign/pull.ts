import type { PullImage } from "../../../contract/api/images.ts";
import { BerthError, type ErrorCode } from "../../../contract/errors.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import type { ImageWork } from "../../interface/images.ts";
import type { Image } from "../store.ts";
import { ARCHITECTURE } from "./errors.ts";
import { refuseRecipeName, type Site, takeIn } from "./intake.ts";
import { layOutCopy } from "./layout.ts";
import { skopeoCopy } from "./skopeo.ts";

/** The first that matches what skopeo said. A refused login is not `unauthenticated`, which is about Berth's own key. */
const FAILURES: [said: RegExp, code: ErrorCode, hint: string][] = [
  [/x509:/, "unavailable", "add the registry's authority to the host's, or pass --insecure"],
  [/HTTP response to HTTPS/, "unavailable", "the registry speaks plain HTTP: pass --insecure to accept that"],
  [/no image found in (manifest list|image index)/, "unsupported", `use an image for linux/${ARCHITECTURE}`],
  [
    /unauthorized|authentication required|denied|invalid username/i,
    "permission_denied",
    "check the image's name; for a private one, pass --username and its password or token",
  ],
  [/(manifest|name) unknown|not found/i, "not_found", "check the image's name and tag"],
  [/./, "unavailable", "check the reference, and that the server's host reaches the registry"],
];

function explain(reference: string, cause: unknown): BerthError {
  const said = messageOf(cause).split("\n").at(-1)?.trim() ?? "";
  const [, code = "unavailable", hint = ""] = FAILURES.find(([pattern]) => pattern.test(said)) ?? [];
  return new BerthError(code, `cannot pull ${reference}: ${said}`, { hint, cause });
}

/** A password goes only to a registry that its owner has named. */
function registryOf(reference: string): string {
  const registry = /^(localhost|[^/]*[.:][^/]*)\//.exec(reference)?.[1];
  if (registry) return registry;
  throw new BerthError("invalid_argument", `a login needs a registry, and ${reference} names none`, {
    hint: `put the registry's host in front: REGISTRY/${reference}`,
    field: "reference",
  });
}

export function pullImage(site: Site, request: PullImage, work: ImageWork): Promise<Image> {
  const { reference, name = reference, maxSize } = request;
  const login = request.login && { ...request.login, registry: registryOf(reference) };
  refuseRecipeName(name);
  // skopeo refuses a tag beside a digest, where Docker ignores it.
  const from = `docker://${reference.replace(/:[\w.-]+@/, "@")}`;
  const flags = ["--retry-times=2", `--src-tls-verify=${!request.insecure}`];

  async function fetch(stage: string) {
    work.onProgress("fetching");
    await skopeoCopy({ ...work, stage, from, flags, login }).catch((error: unknown) => {
      work.signal?.throwIfAborted();
      throw explain(reference, error);
    });
    return { ...(await layOutCopy(stage)), name };
  }
  return takeIn(site, { source: reference, maxSize, fetch }, work);
}
