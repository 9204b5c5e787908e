// The SSH door. Clients come by its own port, or by an upgrade of a request to the API.
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { BerthError } from "../../contract/errors.ts";
import type { Core } from "../../core/core.ts";
import { hostKey } from "../../core/ssh/host-key.ts";
import { type Destination, findDestination } from "../../core/ssh/login.ts";
import { openSessions } from "../../core/ssh/sessions.ts";
import type { Admit } from "../http/credentials.ts";
import { sendProblem } from "../http/response.ts";
import { responseOn, switchProtocols, type UpgradeHandler } from "../ports/upgraded.ts";
import { serveConnection } from "./connection.ts";
import { createStrangers } from "./strangers.ts";

const MAX_STRANGERS = 128;
const UPGRADE_PATH = /^\/v1\/machines\/([^/?]{1,200})\/ssh$/;

export interface SshDoor extends Disposable {
  /** For a TCP server's `connection` event. */
  onConnection: (socket: Socket) => void;
  /** For an HTTP server's `upgrade` event. It returns false, having touched nothing, if the request is not for SSH. */
  upgrade(listener: { fromRoot: boolean }): UpgradeHandler;
}

export async function openSshDoor(core: Core, admit: Admit): Promise<SshDoor> {
  const key = await hostKey(core);
  const sessions = openSessions(core);
  const strangers = createStrangers(MAX_STRANGERS);
  const sockets = new Set<Socket>();

  function serve(socket: Socket, destination?: Destination): void {
    const forget = strangers.add(destination?.projectId ?? socket.remoteAddress ?? "", () => socket.destroy());
    sockets.add(socket);
    socket.once("close", () => {
      forget();
      sockets.delete(socket);
    });
    serveConnection({ core, sessions, hostKey: key, socket, destination, onLogin: forget });
  }

  async function takeOver(request: IncomingMessage, head: Buffer, machine: string, fromRoot: boolean): Promise<void> {
    const { socket } = request;
    const destination = await findDestination(core, await admit(request, fromRoot), machine);
    if (socket.destroyed) return;
    switchProtocols(socket, "ssh");
    if (head.length > 0) socket.unshift(head);
    serve(socket, destination);
  }

  return {
    onConnection: (socket) => serve(socket),
    upgrade:
      ({ fromRoot }) =>
      (request, socket, head) => {
        const machine = UPGRADE_PATH.exec(request.url ?? "")?.[1];
        if (!machine || request.method !== "GET" || request.headers.upgrade?.toLowerCase() !== "ssh") return false;
        socket.on("error", () => socket.destroy());
        takeOver(request, head, machine, fromRoot).catch((err: unknown) => {
          if (!(err instanceof BerthError)) core.log.error({ err }, "an upgrade to SSH failed");
          sendProblem(responseOn(request, socket), err);
        });
        return true;
      },
    [Symbol.dispose]() {
      sessions[Symbol.dispose]();
      for (const socket of sockets) socket.destroy();
    },
  };
}
