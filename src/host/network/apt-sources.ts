// An image keeps the apt sources that it was built with. The host may have moved to another mirror since.
import { readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../lib/system-errors.ts";
import { type Mirrors, sourcesList, withoutCredentials } from "../images/debian/mirrors.ts";

const MAX_BYTES = 64 * 1024;

/** An image may be a stranger's, so no link in it is followed. It is read-only, so none can appear meanwhile. */
export async function readImageSources(imageRoot: string): Promise<string> {
  const path = join(await realpath(imageRoot), "etc/apt/sources.list");
  if ((await unless(["ENOENT", "ENOTDIR", "ELOOP"], realpath(path))) !== path) return "";
  const info = await stat(path);
  return info.isFile() && info.size <= MAX_BYTES ? readFile(path, "utf8") : "";
}

/** Sources for the image's release at the host's mirrors. Nothing if it has those already, or is not Debian. */
export function sourcesAtHost(imageSources: string, host: Mirrors | undefined): string | undefined {
  const lines = [...imageSources.matchAll(/^deb (\S+?)\/* (\S+) main\b/gm)];
  const suite = lines[0]?.[2];
  if (!host || !/^https?:/.test(host.main) || !suite || !/^(bullseye|bookworm|trixie|forky|duke)$/.test(suite)) return;
  const ofHost = [host.main, host.security ?? ""].map(withoutCredentials);
  if (lines.every(([, uri = ""]) => ofHost.includes(uri))) return;
  return withoutCredentials(sourcesList(host, suite));
}
