import { BerthError } from "../../contract/errors.ts";
import { chunksIn } from "./chunks.ts";
import { type Backup, readCatalog, readManifest } from "./manifest.ts";
import type { Place } from "./place.ts";

/** Reads all of a back-up against its checksums, and changes nothing. `bytes` is its size unpacked. */
export async function verifyBackup(place: Place): Promise<Backup & { bytes: number }> {
  const manifest = await readManifest(place);
  if (!manifest) {
    throw new BerthError("not_found", `there is no finished back-up in ${place.name}: it has no manifest.json`, {
      hint: "name the directory or address that was given to `berth backup`",
    });
  }
  const chunks = chunksIn(place);
  const entries = await readCatalog(chunks, manifest.catalog);
  let bytes = 0;
  for (const entry of entries) {
    try {
      for await (const chunk of chunks.read(entry.chunks)) bytes += chunk.length;
    } catch (cause) {
      if (!(cause instanceof BerthError)) throw cause;
      throw new BerthError(cause.code, `${cause.message} (it is part of ${entry.path})`, { hint: cause.hint, cause });
    }
  }
  return { ...manifest, entries, bytes };
}
