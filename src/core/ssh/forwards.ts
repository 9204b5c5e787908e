// Connections that SSH carries into a machine and out of it. Both start inside it, so its network policy holds.

import type { Duplex } from "node:stream";
import { BerthError } from "../../contract/errors.ts";
import type { DialTarget, ListenTarget } from "../../host/interface/guest.ts";
import type { GuestListener } from "../../host/interface/machines.ts";
import type { Core } from "../core.ts";
import { refuseTunnelOut } from "../effects/speculation.ts";
import { type Traffic, trafficOf } from "../ports/traffic.ts";
import { record } from "../timeline/record.ts";
import { enter, type Login } from "./login.ts";

/** A connection in a machine. Being open does not keep the machine awake; bytes do, and a write wakes it. */
export interface Line extends Disposable {
  read(): AsyncIterable<Uint8Array>;
  write(data: Uint8Array): Promise<void>;
  /** Ends the writes. Reads go on. */
  end(): void;
}

export type OnLine = (line: Line, peer?: { address: string; port: number }) => void;

function lineTo(socket: Duplex, traffic: Traffic): Line {
  // A failure shows in the next read or write.
  socket.on("error", () => undefined);
  return {
    async *read() {
      for await (const data of socket.iterator({ destroyOnReturn: false })) {
        traffic.heard();
        yield data;
        // More piled up meanwhile, so the reader held the machine back, and it may have gone to sleep.
        if (socket.readableLength > 0) traffic.needed();
      }
    },
    async write(data) {
      traffic.needed();
      await new Promise<void>((resolve, reject) => socket.write(data, (error) => (error ? reject(error) : resolve())));
    },
    end: () => void socket.end(),
    [Symbol.dispose]: () => void socket.destroy(),
  };
}

function checkTarget(target: { host?: string; port?: number; path?: string }): void {
  const { host = "", port = 0, path = "" } = target;
  if (port <= 65_535 && host.length <= 255 && path.length <= 107 && !`${host}${path}`.includes("\0")) return;
  throw new BerthError("invalid_argument", "that is not an address", { hint: "check the port, host or socket path" });
}

export async function dial(core: Core, login: Login, target: DialTarget, signal: AbortSignal): Promise<Line> {
  checkTarget(target);
  using here = await enter(core, login);
  await record(core.db, login.caller, { kind: "ssh.dialled", machineId: login.machineId, data: target });
  return lineTo(await (await here.guest()).dial(target, signal), trafficOf(core, login.caller, here.machine));
}

/** A Unix socket belongs to the login's user. With no path it gets a new one, as a forwarded agent's does. */
export async function listen(
  core: Core,
  login: Login,
  at: { host: string; port: number } | { path?: string },
  onLine: OnLine,
): Promise<GuestListener> {
  checkTarget(at);
  using here = await enter(core, login);
  // A forwarded agent only signs.
  if ("host" in at || at.path !== undefined) refuseTunnelOut(here.machine);
  const traffic = trafficOf(core, login.caller, here.machine);
  const target: ListenTarget = "host" in at ? at : { unix: true, user: login.user, ...at };
  await record(core.db, login.caller, { kind: "ssh.listened", machineId: login.machineId, data: target });
  return (await here.guest()).listen(target, (socket, peer) => onLine(lineTo(socket, traffic), peer));
}
