import { BerthError, hasCode } from "../../contract/errors.ts";
import { formatSize, MiB } from "../../contract/units.ts";
import type { ByteStream } from "../../host/interface/guest.ts";

/** A file that a guest wrote, as text without a byte order mark. Undefined if there is no such file. */
export async function readGuestText(
  path: string,
  open: (path: string) => ByteStream | Promise<ByteStream>,
  maxBytes = 16 * MiB,
): Promise<string | undefined> {
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  try {
    for await (const piece of await open(path)) {
      pieces.push(piece);
      bytes += piece.length;
      if (bytes > maxBytes)
        throw new BerthError("too_large", `${path} is larger than ${formatSize(maxBytes)}`, { hint: "shorten it" });
    }
  } catch (error) {
    if (hasCode(error, "file_not_found")) return undefined;
    throw error;
  }
  return new TextDecoder().decode(Buffer.concat(pieces));
}
