import { Agent } from "node:http";
import { type ClientHttp2Session, connect } from "node:http2";
import type { Socket } from "node:net";
import type { Endpoint } from "../../contract/network/decide.ts";
import { dial, secure } from "../dial.ts";
import { closeFollows } from "../faults.ts";
import { LIMITS } from "../limits.ts";
import type { Machine } from "../machine.ts";
import { type Send, sendHttp1, sendHttp2 } from "./send.ts";

/** Shorter than the five seconds after which many servers close an idle connection, so that a request seldom meets that. */
const IDLE_MS = 4000;
const WINDOW_BYTES = 512 * 1024;

/** The connections that serve one connection of a machine. They are shared with no other. */
export interface Upstream {
  /** Resolves once a connection is open and verified. Nothing of the request has been sent by then. */
  ready(): Promise<Send>;
  close(): void;
}

export function openUpstream(
  machine: Machine,
  options: Endpoint & { tlsName: string | undefined; version: 1 | 2 },
): Upstream {
  const { host, port, tlsName, version } = options;
  const sockets = new Set<Socket>();
  /** HTTP/1.1 connections, each with an agent of its own, which keeps it between requests. */
  const idle: { socket: Socket; send: Send }[] = [];
  let session: Promise<ClientHttp2Session | undefined> | undefined;
  let closed = false;

  async function open(protocols: string[]) {
    const { socket: plain, proxy } = await dial(machine, { host, port }, !tlsName && version === 1);
    const secured = tlsName === undefined ? undefined : await secure(machine, plain, tlsName, protocols);
    const socket = secured ?? plain;
    if (closed) {
      socket.destroy();
      throw new Error("the client has gone");
    }
    sockets.add(socket.once("close", () => sockets.delete(socket)));
    return { socket, proxy, isHttp2: secured ? secured.alpnProtocol === "h2" : version === 2 };
  }

  function asHttp1({ socket, proxy }: { socket: Socket; proxy?: URL | undefined }) {
    const agent = new Agent({ keepAlive: true, timeout: IDLE_MS });
    agent.createConnection = () => socket;
    const send: Send = (request, over) => sendHttp1(request, over, { agent, proxy, endpoint: { host, port } });
    agent.on("free", () => idle.push({ socket, send }));
    // From here on it belongs to the relay, which may have bytes left to deliver when the client closes.
    socket.once("agentRemove", () => sockets.delete(socket));
    return { socket, send };
  }

  /** Resolves to nothing if the upstream speaks only HTTP/1.1. */
  async function openSession(): Promise<ClientHttp2Session | undefined> {
    const opened = await open(["h2", "http/1.1"]);
    if (!opened.isHttp2) return void idle.push(asHttp1(opened));
    const forget = () => {
      if (session === mine) session = undefined;
    };
    const mine = session;
    const opening = connect(`${tlsName ? "https" : "http"}://${host}:${port}`, {
      createConnection: () => opened.socket,
      maxHeaderListPairs: LIMITS.headers,
      maxSessionMemory: 64,
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES, maxHeaderListSize: LIMITS.headerBytes },
    });
    opening.once("connect", () => opening.destroyed || opening.setLocalWindowSize(8 * WINDOW_BYTES));
    return opening.on("error", closeFollows).once("goaway", forget).once("close", forget);
  }

  return {
    async ready() {
      if (version === 2) {
        session ??= openSession().catch((error: unknown) => {
          session = undefined;
          throw error;
        });
        const current = await session;
        if (current) return (request, over) => sendHttp2(request, over, current);
      }
      for (let kept = idle.pop(); kept; kept = idle.pop()) {
        if (kept.socket.writable && !kept.socket.readableEnded) return kept.send;
      }
      return asHttp1(await open(["http/1.1"])).send;
    },
    close() {
      closed = true;
      for (const socket of sockets) socket.destroy();
    },
  };
}
