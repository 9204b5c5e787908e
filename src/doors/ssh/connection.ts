// One client, from its first byte to its last.
import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import ssh2, { type Algorithms, type AuthContext, type Connection, type ParsedKey } from "ssh2";
import { KiB } from "../../contract/units.ts";
import type { Core } from "../../core/core.ts";
import { type Destination, holdConnection, type Login, logIn, wouldAdmit } from "../../core/ssh/login.ts";
import type { Sessions } from "../../core/ssh/sessions.ts";
import { serveForwards } from "./forwards.ts";
import type { Peer } from "./peer.ts";
import { serveSession } from "./session.ts";

const LOGIN_MS = 60_000;
const LOGIN_BYTES = 128 * KiB;
/** An agent offers each of its keys in turn. */
const LOGIN_TRIES = 20;
const MAX_CHANNELS = 256;

const ALGORITHMS: Algorithms = {
  // Finite-field groups and compression would let a stranger, or one client, hold up the server's only thread.
  kex: ["curve25519-sha256", "curve25519-sha256@libssh.org", "ecdh-sha2-nistp256"],
  compress: ["none"],
  // The client's order decides, and OpenSSH puts ChaCha20 first, which is the slowest here. So it is not offered.
  cipher: ["aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "aes128-ctr", "aes256-ctr"],
  hmac: ["hmac-sha2-256-etm@openssh.com", "hmac-sha2-512-etm@openssh.com", "hmac-sha2-256", "hmac-sha2-512"],
};

export interface ConnectionOptions {
  core: Core;
  sessions: Sessions;
  hostKey: ParsedKey;
  socket: Socket;
  destination?: Destination | undefined;
  onLogin(): void;
}

function servePeer({ core, sessions, socket }: ConnectionOptions, client: Connection, login: Login): void {
  const leaving = new AbortController();
  setMaxListeners(0, leaving.signal, socket);
  let channels = 0;
  const peer: Peer = {
    core,
    login,
    client,
    socket,
    gone: leaving.signal,
    reserve() {
      if (channels >= MAX_CHANNELS) return undefined;
      channels++;
      const place = new DisposableStack();
      place.defer(() => {
        channels--;
      });
      return place;
    },
    run: (what, work) => void work.catch((err: unknown) => core.log.debug({ err }, `ssh: cannot ${what}`)),
  };
  const held = holdConnection(core, login, { from: socket.remoteAddress ?? "socket", end: () => socket.destroy() });
  const leave = (): void => {
    leaving.abort();
    held[Symbol.dispose]();
  };
  // Both come before ssh2 ends each channel's input, so a dropped client is never taken for one that sent EOF.
  client.on("end", leave).on("close", leave);

  client.on("session", (accept, reject) => {
    const place = peer.reserve();
    if (place) serveSession(peer, sessions, accept(), place);
    else reject();
  });
  serveForwards(peer);
}

export function serveConnection(options: ConnectionOptions): void {
  const { core, socket, destination } = options;
  const drop = (): void => void socket.destroy();
  const deadline = setTimeout(drop, LOGIN_MS);
  const limitBytes = (): void => {
    if (socket.bytesRead > LOGIN_BYTES) drop();
  };
  let tries = 0;
  // Whatever goes wrong, ssh2 only half-closes, and would wait for the other side for ever.
  socket.setNoDelay(true).once("finish", drop).once("end", drop);
  socket.once("close", () => clearTimeout(deadline));

  async function authenticate(client: Connection, context: AuthContext): Promise<void> {
    if (context.method === "publickey") {
      const attempt = { username: context.username, key: context.key.data, destination };
      const { signature, blob: data, hashAlgo: hash } = context;
      if (!signature || !data) {
        if (await wouldAdmit(core, attempt)) return context.accept();
      } else {
        const login = await logIn(core, attempt, { data, signature, hash });
        if (!socket.writable) return;
        if (login) {
          clearTimeout(deadline);
          socket.off("data", limitBytes);
          options.onLogin();
          client.once("ready", () => servePeer(options, client, login));
          return context.accept();
        }
      }
    }
    context.reject(["publickey"]);
  }

  // A server for each connection, since ssh2 does not say which socket a client came by.
  const settings = { hostKeys: [{ key: options.hostKey }], algorithms: ALGORITHMS, ident: "Berth" };
  const server = new ssh2.Server(settings, (client) => {
    const fail = (err: unknown): void => {
      core.log.debug({ err, from: socket.remoteAddress }, "ssh: a connection failed");
      drop();
    };
    socket.on("data", limitBytes);
    client.on("error", fail).on("authentication", (context) => {
      // A key that is accepted takes two messages, and a client's first only asks for the methods.
      if (++tries > LOGIN_TRIES + 2) client.end();
      else authenticate(client, context).catch(fail);
    });
  });
  server.injectSocket(socket);
}
