import type { Socket } from "node:net";
import type { Connection } from "ssh2";
import type { Core } from "../../core/core.ts";
import type { Login } from "../../core/ssh/login.ts";

/** A client that has logged in. */
export interface Peer {
  core: Core;
  login: Login;
  client: Connection;
  socket: Socket;
  /** Fires when the connection has closed. */
  gone: AbortSignal;
  /** A place for one more channel or listener, unless the connection is at its limit. */
  reserve(): Disposable | undefined;
  /** For work that nothing waits for. Its failure ends one channel, and is mostly the client's own doing. */
  run(what: string, work: Promise<unknown>): void;
}
