// GET /v1/machines/{machine}/ports/{port}, upgraded to the port's own bytes.
import type { IncomingMessage } from "node:http";
import { unescape as decode } from "node:querystring";
import type { Duplex } from "node:stream";
import { TUNNEL_PROTOCOL } from "../../contract/api/previews.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Core } from "../../core/core.ts";
import { admitToTunnel, parsePort } from "../../core/ports/ports.ts";
import type { Admit } from "../http/credentials.ts";
import { sendProblem } from "../http/response.ts";
import { responseOn, splice, switchProtocols, type UpgradeHandler, untilOver } from "./upgraded.ts";

const PATH = /^\/v1\/machines\/([^/?]+)\/ports\/([^/?]+)(?:\?|$)/;

export function upgradeNeeded(): BerthError {
  return new BerthError("invalid_argument", "this route only upgrades a connection", {
    hint: `send "Connection: Upgrade" and "Upgrade: ${TUNNEL_PROTOCOL}" through every proxy on the way, or use \`berth forward\``,
  });
}

export function createTunnels(core: Core, admit: Admit, { fromRoot }: { fromRoot: boolean }): UpgradeHandler {
  async function tunnel(request: IncomingMessage, client: Duplex, machine: string, port: string): Promise<void> {
    const response = responseOn(request, client);
    try {
      const caller = await admit(request, fromRoot);
      if (request.headers.upgrade?.toLowerCase() !== TUNNEL_PROTOCOL) throw upgradeNeeded();
      using pass = await admitToTunnel(core, caller, machine, parsePort(port));
      const guest = await pass.dial(untilOver(client, pass));
      switchProtocols(client, TUNNEL_PROTOCOL);
      await splice({ client, guest, pass });
    } catch (err) {
      if (client.destroyed) return;
      const cause = err instanceof Error && err.name === "AbortError" ? err.cause : err;
      if (!(cause instanceof BerthError)) core.log.error({ err }, "a tunnel failed");
      sendProblem(response, cause);
    }
  }

  return (request, socket, head) => {
    const [, machine, port] = PATH.exec(request.url ?? "") ?? [];
    if (request.method !== "GET" || machine === undefined || port === undefined) return false;
    socket.unshift(head);
    void tunnel(request, socket, decode(machine), decode(port));
    return true;
  };
}
