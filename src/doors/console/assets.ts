// The console's built files, from beside the server's own program.
import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { BerthError } from "../../contract/errors.ts";
import { unless } from "../../lib/system-errors.ts";
import { ISOLATION } from "./page.ts";

const TYPES: Record<string, string> = {
  js: "text/javascript; charset=utf-8",
  css: "text/css; charset=utf-8",
  svg: "image/svg+xml",
  woff2: "font/woff2",
};
const NAME = /^[\w-]{1,100}\.(js|css|svg|woff2)$/;
const NAMED_BY_CONTENT = /-[A-Z0-9]{8}\.\w+$/;

interface Asset {
  plain: Buffer;
  packed: Buffer;
  etag: string;
}

export function createAssets(
  directory: string,
): (name: string, request: IncomingMessage, response: ServerResponse) => Promise<void> {
  // An installed program never changes.
  const loaded = new Map<string, Asset>();

  async function load(name: string): Promise<Asset | undefined> {
    const plain = await unless("ENOENT", readFile(join(directory, name)));
    if (!plain) return undefined;
    const asset = { plain, packed: await promisify(gzip)(plain), etag: `W/"${hash("sha256", plain, "base64url")}"` };
    loaded.set(name, asset);
    return asset;
  }

  return async (name, request, response) => {
    const type = TYPES[NAME.exec(name)?.[1] ?? ""];
    const asset = type && (loaded.get(name) ?? (await load(name)));
    if (!asset) throw new BerthError("not_found", "the console has no such file", { hint: "reload the page" });
    const headers = {
      ...ISOLATION,
      "cache-control": NAMED_BY_CONTENT.test(name) ? "max-age=31536000, immutable" : "no-cache",
      etag: asset.etag,
      vary: "accept-encoding",
    };
    if (request.headers["if-none-match"] === asset.etag) return void response.writeHead(304, headers).end();
    const packs = /\bgzip\b(?!;q=0(?![.\d]))/.test(request.headers["accept-encoding"] ?? "");
    const body = packs ? asset.packed : asset.plain;
    const encoding = packs && { "content-encoding": "gzip" };
    response.writeHead(200, { ...headers, ...encoding, "content-type": type, "content-length": body.length }).end(body);
  };
}
