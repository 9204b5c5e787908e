// /files: downloads and uploads, with a token or by a signed URL. Both are streamed.
import { hash } from "node:crypto";
import { posix } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { FILE_METADATA } from "../../contract/guest/file-metadata.ts";
import { requireCapability } from "../../contract/tiers.ts";
import { authenticateSignature } from "../../core/sandboxes/tokens.ts";
import type { ByteStream } from "../../host/interface/guest.ts";
import { bytesOf } from "../http/request.ts";
import { sendBytes } from "../http/response.ts";
import { Path } from "./entries.ts";
import { type Entry, enter } from "./entry.ts";
import { type Exchange, header, parse, sendJson } from "./exchange.ts";
import { unsupported } from "./failures.ts";
import { checked, filesIn, type Part } from "./multipart.ts";

const METADATA_HEADER = "x-metadata-";
const FILES_IN_A_FORM = 10_000;

const At = z.object({ path: Path });
const Expiry = z.object({
  signature_expiration: z
    .string()
    .regex(/^-?\d{1,15}$/, "must be a Unix time")
    .optional(),
});

function enterFor(exchange: Exchange, operation: "read" | "write"): Promise<Entry> {
  const { signature, path = "", username = "" } = exchange.query;
  if (signature === undefined) return enter(exchange);
  const { signature_expiration: expiry } = parse(Expiry, exchange.query);
  return enter(exchange, () =>
    authenticateSignature(exchange.core, {
      // Base64 has no space: that is a plus which somebody did not escape.
      signature: signature.replaceAll(" ", "+"),
      expiresAt: expiry === undefined ? undefined : Number(expiry) * 1000,
      sign(token) {
        const signed = [path, operation, username, token, expiry ?? []].flat().join(":");
        return `v1_${hash("sha256", signed, "base64").replace(/=+$/, "")}`;
      },
    }),
  );
}

async function download(exchange: Exchange): Promise<void> {
  const { response, signal } = exchange;
  const { files, user } = await enterFor(exchange, "read");
  const { path } = parse(At, exchange.query);
  const content = await files.read({ path, user }, signal);
  // This origin also serves the console, so no file may become a page, whatever its name.
  const name = encodeURIComponent(posix.basename(path)).replace(/['()*]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
  response.setHeader("content-disposition", `attachment; filename*=UTF-8''${name}`);
  response.setHeader("content-security-policy", "sandbox; default-src 'none'");
  await sendBytes(response, "application/octet-stream", content, signal);
}

function metadataOf(exchange: Exchange, { sandbox }: Entry): Record<string, string> | undefined {
  const { prefix, keyBytes, bytes } = FILE_METADATA;
  const entries = Object.keys(exchange.request.headers)
    .filter((name) => name.startsWith(METADATA_HEADER))
    .map((name) => [name.slice(METADATA_HEADER.length), header(exchange, name) ?? ""] as const);
  if (entries.length === 0) return undefined;
  requireCapability(sandbox.machine.isolation, "xattrs", { doing: "keep a file's metadata" });
  const all = entries.map(([key, value]) => prefix + key + value).join("");
  if (all.length <= bytes && !/[^ -~]/.test(all) && entries.every(([key]) => key && key.length <= keyBytes))
    return Object.fromEntries(entries);
  const rule = `printable ASCII, with keys of 1 to ${keyBytes} bytes and ${bytes} in all`;
  throw new BerthError("invalid_argument", `a file's metadata must be ${rule}`, { hint: "keep more in a file" });
}

function decoded({ request }: Exchange): ByteStream {
  const encoding = request.headers["content-encoding"]?.toLowerCase() ?? "identity";
  if (encoding === "identity") return bytesOf(request);
  if (encoding !== "gzip") throw unsupported(`uploads encoded as ${encoding.slice(0, 40)}`, "use gzip, or none");
  const gunzip = createGunzip();
  // Its failure comes out of `gunzip`.
  pipeline(bytesOf(request), gunzip).catch(() => undefined);
  return checked(gunzip);
}

async function upload(exchange: Exchange): Promise<void> {
  const { request, query, signal } = exchange;
  const entry = await enterFor(exchange, "write");
  const metadata = metadataOf(exchange, entry);
  const isForm = /^multipart\/form-data/i.test(request.headers["content-type"] ?? "");
  const body = decoded(exchange);
  const parts: Iterable<Part> | AsyncIterable<Part> = isForm
    ? filesIn(body, request.headers)
    : [{ filename: "", content: body }];
  const refuse = (message: string): BerthError =>
    new BerthError("invalid_argument", message, {
      hint: "give one file and its path, or a form whose files are named",
    });

  const written: object[] = [];
  for await (const { filename, content } of parts) {
    const most = query.path ? 1 : FILES_IN_A_FORM;
    if (written.length >= most)
      throw refuse(`this upload has more files than the ${most} that it may, and those were written`);
    // A signature covers the path in the query, so that one wins.
    const given = query.path || filename;
    if (!given) throw refuse("the file has no path");
    const at = { ...parse(At, { path: given }), user: entry.user, metadata };
    const { name, path } = await entry.files.write(at, content, signal);
    written.push({ name, path, type: "file", metadata });
  }
  if (written.length === 0) throw refuse("the form holds no file");
  sendJson(exchange.response, 200, written);
}

export async function serveTransfer(exchange: Exchange): Promise<void> {
  const { request, response, query } = exchange;
  // A signed URL is made to be handed to a browser, and is itself all the credential there is.
  if (query.signature !== undefined) response.setHeader("access-control-allow-origin", "*");
  if (request.method === "GET") return download(exchange);
  if (request.method === "POST") return upload(exchange);
  if (request.method !== "OPTIONS") throw unsupported(`${request.method} /files`, "use GET or POST");
  response.writeHead(204, { "access-control-allow-methods": "GET, POST", "access-control-allow-headers": "*" }).end();
}
