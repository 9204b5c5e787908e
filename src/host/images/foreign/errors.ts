import { BerthError } from "../../../contract/errors.ts";

export function badImage(why: string, hint = "build or save the image again, and copy the whole of it"): BerthError {
  return new BerthError("invalid_archive", `the image cannot be used: ${why}`, { hint });
}

/** In OCI's words. */
export const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

export function wrongPlatform(found: string): BerthError {
  return new BerthError("unsupported", `the image is for ${found}, and this host is linux/${ARCHITECTURE}`, {
    hint: `use one that was built with --platform linux/${ARCHITECTURE}`,
  });
}
