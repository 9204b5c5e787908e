// Lets a fleet's servers use a host.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { createServer, type TLSSocket } from "node:tls";
import type { Logger } from "pino";
import { BerthError } from "../../contract/errors.ts";
import type { Channel } from "../../contract/guest/channel.ts";
import { ProtocolError } from "../../contract/guest/frames.ts";
import { VERSION } from "../../contract/version.ts";
import { messageOf } from "../../lib/system-errors.ts";
import type { Host } from "../interface/host.ts";
import { type Credentials, memberOf } from "./credentials.ts";
import { METHODS } from "./methods.ts";
import { answerCall, constantsOf, type Desk } from "./server/answer.ts";
import { keepInStep } from "./server/in-step.ts";
import { openStewardship } from "./server/news.ts";
import { createRunningCalls } from "./server/running.ts";
import { createOffers } from "./server/sockets.ts";
import { errorOf } from "./wire/faults.ts";
import { closeChannel, type Line, openLine } from "./wire/line.ts";
import { checked, packetsOn } from "./wire/packets.ts";
import { type Greeting, HOST_PROTOCOL, Opening } from "./wire/protocol.ts";

const HANDSHAKE_MS = 10_000;
const MAX_CONNECTIONS = 1024;

export interface ServeOptions {
  listen: { host: string; port: number };
  credentials: Credentials;
  /** Of the host's id. */
  seed: string;
  log: Logger;
}

/** Disposing of it ends every connection. Machines are not touched. */
export interface ServedHost extends Disposable {
  port: number;
}

function mismatch(server: { protocol: number; version: string }): BerthError {
  const message = `it speaks protocol ${HOST_PROTOCOL} (Berth ${VERSION}), and this server ${server.protocol} (Berth ${server.version})`;
  return new BerthError("unsupported", `${message}: upgrade the older`, { hint: "sudo berth upgrade" });
}

export async function serveHost(local: Host, { listen, credentials, seed, log }: ServeOptions): Promise<ServedHost> {
  const host = await keepInStep(local);
  const root = { table: METHODS, object: host };
  const greeting: Greeting = { version: VERSION, seed, incarnation: randomUUID(), constants: constantsOf(root) };
  const stewardship = openStewardship(host);
  const calls = createRunningCalls();
  const lines = new Set<Line>();
  const byClient = new Map<string, Line>();

  function attend(socket: TLSSocket, server: string): void {
    const offers = createOffers();
    let client: string | undefined;
    const desk: Desk = { root, offers, log, find: (id) => calls.find(`${client} ${id}`) };

    function greet(hello: Extract<Opening, { type: "hello" }>, channel: Channel): void {
      if (hello.protocol !== HOST_PROTOCOL) return closeChannel(channel, mismatch(hello));
      client = `${server} ${hello.client}`;
      // Nothing that is still on its way over the old connection may be acted on after this.
      byClient.get(client)?.drop("it has connected again");
      byClient.set(client, line);
      packetsOn(channel).post(greeting);
      line.beatOn(channel);
      log.info({ server, from: socket.remoteAddress }, "a server has connected");
    }

    function onOpen(said: unknown, channel: Channel): void {
      const opening = checked(Opening, said);
      if ((opening.type === "hello") !== (client === undefined)) throw new ProtocolError("a channel out of turn");
      if (opening.type === "hello") greet(opening, channel);
      else if (opening.type === "abort") desk.find(opening.id)?.abort.abort(errorOf(opening.reason));
      else if (opening.type === "socket") offers.claim(opening.offer, channel);
      else if (opening.type === "steward") stewardship.subscribe(channel, offers, opening.displace);
      else void answerCall(desk, calls.attach(`${client} ${opening.id}`, channel), channel, opening.keep);
    }

    const line = openLine(socket.setNoDelay(true), {
      onOpen,
      lossOf: (why) => new BerthError("unavailable", `server "${server}" is gone: ${why}`, { hint: "try again" }),
    });
    lines.add(line);
    void line.lost.then(({ message }) => {
      lines.delete(line);
      if (client !== undefined && byClient.get(client) === line) byClient.delete(client);
      offers[Symbol.dispose]();
      log.info(message);
    });
  }

  const listener = createServer(
    { ...credentials.tls, requestCert: true, rejectUnauthorized: true, handshakeTimeout: HANDSHAKE_MS },
    (socket) => {
      const member = memberOf(socket.getPeerX509Certificate());
      if (member?.role === "server") attend(socket, member.name);
      else socket.destroy();
    },
  );
  listener.maxConnections = MAX_CONNECTIONS;
  listener.on("tlsClientError", (err, socket) => {
    socket.destroy();
    // A health check connects and leaves, so only a certificate that was shown and refused is worth a line.
    if (socket.authorizationError) log.warn({ why: socket.authorizationError }, "a certificate was refused");
    else log.debug({ err }, "a handshake failed");
  });
  await once(listener.listen(listen), "listening").catch((cause: unknown) => {
    const message = `cannot listen on ${listen.host}:${listen.port}: ${messageOf(cause)}`;
    throw new BerthError("in_use", message, { hint: "choose another address with --listen HOST:PORT", cause });
  });
  listener.on("error", (err) => log.warn({ err }, "cannot take a connection"));

  return {
    port: (listener.address() as AddressInfo).port,
    [Symbol.dispose]() {
      listener.close();
      for (const line of lines) line.drop("the host is stopping");
    },
  };
}
