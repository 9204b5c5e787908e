import { dial } from "../sockets/dial.ts";

/** A development server may compile the page on the first request. */
const ANSWER_TIMEOUT_MS = 30_000;

/** Whether the port takes a connection and, with a path, answers a GET of it with a status below 400. */
export async function isReady(port: number, path: string | undefined): Promise<boolean> {
  try {
    using socket = await dial({ port });
    if (path === undefined) return true;
    using _timer = setTimeout(() => socket.close(), ANSWER_TIMEOUT_MS);
    const target = path.replace(/[^!-~]+/gu, encodeURIComponent);
    await socket.write(Buffer.from(`GET ${target} HTTP/1.1\r\nHost: localhost:${port}\r\nConnection: close\r\n\r\n`));
    let head = "";
    for await (const piece of socket) {
      head += piece.toString("latin1");
      if (head.length >= "HTTP/1.1 200".length) break;
    }
    return /^HTTP\/1\.\d [23]\d\d/.test(head);
  } catch {
    // Refused, reset or too slow: each means "not yet".
    return false;
  }
}
