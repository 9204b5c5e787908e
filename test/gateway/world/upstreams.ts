// The outside world of a test: web servers, a git server and plain TCP services on one loopback address.
import { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readFile } from "node:fs/promises";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import http2 from "node:http2";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import zlib from "node:zlib";
import { WebSocketServer } from "ws";
import { asGitRequest } from "../../../src/contract/network/paths.ts";
import { run } from "../../../src/lib/programs.ts";
import { serveGit } from "./git-server.ts";
import type { Names } from "./names.ts";

export const PORTS = { http1Only: 8443, untrusted: 9443, cleartextHttp2: 8082, echo: 7007, greeter: 2525 };
export const HOSTS = ["api", "www", "git", "other", "mirror"];

export interface Seen {
  method: string;
  url: string;
  host: string;
  version: string;
  headers: IncomingMessage["headers"];
  /** Set by `/digest` once the body has ended in the ordinary way. */
  wasWhole?: true;
}

/** A key and a certificate for every name in the domain, under a new authority. */
export async function issue(directory: string, name: string, ...domains: string[]) {
  const file = (suffix: string) => join(directory, `${name}-${suffix}.pem`);
  const request = (...args: string[]) =>
    run("openssl", [..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2".split(" "), ...args]);
  const extension = (...values: string[]) => values.flatMap((value) => ["-addext", value]);
  await request(
    "-subj",
    `/CN=${name}`,
    "-keyout",
    file("ca-key"),
    "-out",
    file("ca"),
    ...extension("keyUsage=critical,keyCertSign"),
  );
  const issuer = ["-CA", file("ca"), "-CAkey", file("ca-key")];
  const output = ["-subj", "/CN=upstream", "-keyout", file("key"), "-out", file("cert")];
  await request(
    ...issuer,
    ...output,
    ...extension(`subjectAltName=${domains.map((domain) => `DNS:*.${domain}`).join()}`, "basicConstraints=CA:FALSE"),
  );
  return { caFile: file("ca"), key: await readFile(file("key")), cert: await readFile(file("cert")) };
}

const ENCODERS = {
  gzip: zlib.gzipSync,
  deflate: zlib.deflateSync,
  br: zlib.brotliCompressSync,
  zstd: zlib.zstdCompressSync,
};

/**
 * Routes, on ports 80 and 443 (HTTP/1.1 and 2) and the web ports in `PORTS`:
 * `/echo?coding=` and `/drip` answer with the Authorization header; `/held` sends one event, and another at
 * `release()`; `/bytes?n=`; `/digest` hashes the body; `/trailers`; `/broken` dies mid-body; `/NAME.git` wants
 * `gitPassword`; any WebSocket echoes; a path in `files` is served as it is. Everything else says "hello".
 */
export async function startUpstreams(options: { directory: string; names: Names; gitPassword: string }) {
  const { directory, names, gitPassword } = options;
  const address = `${names.subnet}.1`;
  await names.add(address, ...HOSTS);
  const [trusted, stranger] = await Promise.all([
    issue(directory, "Test CA", names.domain),
    issue(directory, "Stranger", names.domain),
  ]);
  const seen: Seen[] = [];
  const files = new Map<string, { type: string; body: Buffer }>();
  const signals = new EventEmitter().setMaxListeners(0);
  const note = ({ method = "", url = "", headers, httpVersion }: IncomingMessage) =>
    seen.push({ method, url, headers, host: String(headers[":authority"] ?? headers.host), version: httpVersion });

  async function route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const [path = "", search] = request.url!.split("?");
    const query = new URLSearchParams(search);
    const authorization = request.headers.authorization ?? "";
    if (path.includes(".git/") || asGitRequest(path)) {
      if (atob(authorization.slice(6)).endsWith(`:${gitPassword}`)) return serveGit(directory, request, response);
      return response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
    }
    const file = files.get(path);
    if (file)
      return response.writeHead(200, { "content-type": file.type, "content-length": file.body.length }).end(file.body);
    switch (path) {
      case "/echo": {
        const coding = query.get("coding") as keyof typeof ENCODERS | null;
        const text = Buffer.from(`${"x".repeat(Number(query.get("pad")))}<${authorization}>`);
        const body = coding ? (ENCODERS[coding]?.(text) ?? text) : text;
        const headers = {
          "x-echo": authorization,
          "content-length": body.length,
          ...(coding && { "content-encoding": coding }),
        };
        return response.writeHead(200, headers).end(body);
      }
      case "/drip":
        for (const character of `<${authorization}>`) await sleep(2, response.write(character));
        return response.end();
      case "/held": {
        const gzip = query.has("gzip") ? zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH }) : undefined;
        response.writeHead(200, { "content-type": "text/event-stream", ...(gzip && { "content-encoding": "gzip" }) });
        gzip?.pipe(response);
        response.on("close", () => signals.emit("closed"));
        (gzip ?? response).write("data: first\n\n");
        await once(signals, "release");
        return (gzip ?? response).end("data: last\n\n");
      }
      case "/bytes":
        return response
          .writeHead(200, { "content-length": query.get("n")! })
          .end(Buffer.alloc(Number(query.get("n")), "berth"));
      case "/digest": {
        const [hash, record] = [createHash("sha256"), seen.at(-1)!];
        for await (const chunk of request) hash.update(chunk);
        if (!request.aborted) record.wasWhole = true;
        return response.end(hash.digest("hex"));
      }
      case "/trailers":
        await once(request.resume(), "end");
        response.writeHead(200, { trailer: "x-result" }).write("body");
        response.addTrailers({ "x-result": `${request.trailers["x-sum"]} ${authorization}` });
        return response.end();
      case "/broken":
        response.write("half");
        await sleep(30);
        return response.destroy(new Error("on purpose"));
      default:
        request.resume();
        return response.end("hello");
    }
  }

  const handle = (...both: unknown[]) => {
    // HTTP/2's compatibility objects have all that the routes use.
    const [request, response] = both as [IncomingMessage, ServerResponse];
    note(request);
    route(request, response).catch(() => response.destroy());
  };
  const sockets = new WebSocketServer({ noServer: true, perMessageDeflate: true });
  const upgrade = (request: IncomingMessage, socket: net.Socket, head: Buffer) => {
    note(request);
    if (request.url === "/no-socket") return socket.end("HTTP/1.1 404 Not Found\r\nContent-Length: 4\r\n\r\nnone");
    return sockets.handleUpgrade(request, socket, head, (peer) => {
      const authorization = request.headers.authorization ?? "";
      peer.send(authorization.slice(0, 15), { fin: false });
      peer.send(authorization.slice(15));
      peer.on("message", (data, binary) => peer.send(data, { binary })).on("error", () => peer.terminate());
    });
  };

  const servers: [net.Server, number][] = [
    [http.createServer(handle).on("upgrade", upgrade), 80],
    [http2.createSecureServer({ ...trusted, allowHTTP1: true }, handle).on("upgrade", upgrade), 443],
    [https.createServer(trusted, handle), PORTS.http1Only],
    [https.createServer(stranger, handle), PORTS.untrusted],
    [http2.createServer(handle), PORTS.cleartextHttp2],
    // It has the last word, which reaches only a client whose half-close was passed on.
    [
      net.createServer({ allowHalfOpen: true }, (socket) =>
        socket.on("end", () => socket.end("bye")).pipe(socket, { end: false }),
      ),
      PORTS.echo,
    ],
    [net.createServer((socket) => socket.write("220 ready\r\n") && socket.pipe(socket)), PORTS.greeter],
  ];
  const open = new Set<net.Socket>();
  for (const [server, port] of servers) {
    server.on("connection", (socket) =>
      open.add(socket.on("error", () => socket.destroy()).on("close", () => open.delete(socket))),
    );
    await once(server.listen(port, address), "listening");
  }

  return {
    address,
    caFile: trusted.caFile,
    seen,
    files,
    signals,
    openConnections: () => open.size,
    release: () => signals.emit("release"),
    close() {
      for (const [server] of servers) server.close();
      for (const socket of open) socket.destroy();
    },
  };
}
