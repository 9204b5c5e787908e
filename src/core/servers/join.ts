// Makes this server one of several. It is alive to the others while its session holds one advisory lock, so PostgreSQL
// alone decides who is gone.
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import type { Logger } from "pino";
import { repeat } from "../../lib/waiting.ts";
import { type Peers, topic } from "./peers.ts";
import { openMessages, otherServers } from "./postgres/messages.ts";
import { dropFromQueues, MOVED_UP, openQueues } from "./postgres/queues.ts";
import { openRoles } from "./postgres/roles.ts";
import { openSession, type Session, type SessionOptions } from "./postgres/session.ts";
import { openTurns } from "./postgres/turns.ts";

const LAPSE_MS = 15_000;
const LOOK_MS = 500;
const DEPARTED = topic<string>("departed");

const lockOf = (name: string): string => `hashtextextended('berth server ' || ${name}, 0)`;

/** Frees what the dead held. The row goes last, so another server finishes this if it is cut off. */
async function bury(session: Session, id: string): Promise<{ id: string; name: string }[]> {
  const dead = await session.query<{ id: string; name: string }>(
    `select id, name from servers where id <> $1 and pg_try_advisory_xact_lock_shared(${lockOf("id")})`,
    [id],
  );
  if (dead.length === 0) return [];
  // One at a time, as two could deadlock over the queues' rows.
  const undertaker = lockOf("'undertaker'");
  if ((await session.query(`select where pg_try_advisory_lock(${undertaker})`)).length === 0) return [];
  for (const server of dead) await dropFromQueues(session, server.id);
  const buried = await session.query<{ id: string; name: string }>(
    "delete from servers where id = any ($1) returning id, name",
    [dead.map((server) => server.id)],
  );
  await session.query(`select pg_advisory_unlock(${undertaker})`);
  return buried;
}

/** Runs `work` once more after each call, and never twice at a time. */
function coalesced(work: () => Promise<void>): () => void {
  let [running, again] = [false, false];
  async function run(): Promise<void> {
    for (running = true; again; await work()) again = false;
    running = false;
  }
  return () => {
    again = true;
    if (!running) void run();
  };
}

export async function joinServers(
  options: Omit<SessionOptions, "lapseMs"> & { log: Logger; lapseMs?: number | undefined },
): Promise<Peers & AsyncDisposable> {
  const { log, lapseMs = LAPSE_MS } = options;
  const id = randomBytes(8).toString("hex");
  const session = await openSession({ ...options, lapseMs });
  const messages = await openMessages(session, id, log);
  await session.query("select set_config('application_name', $1, false)", [`berth server ${id}`]);
  await session.query(`select pg_advisory_lock(${lockOf("$1")})`, [id]);
  await session.query("insert into servers (id, name) values ($1, $2)", [id, `${hostname()} pid ${process.pid}`]);

  const queues = openQueues(session, id, messages);
  const lookAtQueues = coalesced(() => turns.look().then(() => roles.look()));
  const turns = openTurns(queues, id);
  const roles = openRoles(queues, { id, log, lookSoon: lookAtQueues });
  messages.on(MOVED_UP, lookAtQueues);

  const listeners: (() => void)[] = [];
  const known = new Set<string>();
  async function lookAtServers(): Promise<void> {
    for (const server of await bury(session, id)) {
      log.warn({ server: server.name }, "another server is gone; taking over its work");
      known.add(server.id);
      // It may have come and gone between two of another's looks.
      messages.tell(DEPARTED, server.id);
    }
    const before = new Set(known);
    const alive = await otherServers(session, id);
    messages.noteAlive(alive);
    for (const each of alive) known.add(each);
    const gone = before.difference(new Set(alive));
    for (const each of gone) known.delete(each);
    lookAtQueues();
    if (gone.size > 0) for (const listener of listeners) listener();
  }
  messages.on(DEPARTED, (serverId) => void known.add(serverId));
  await lookAtServers();
  // These looks are also what tells the database that this server is alive.
  const looking = repeat(Math.min(LOOK_MS, lapseMs / 10), lookAtServers, (err) =>
    log.error({ err }, "cannot take over from another server"),
  );

  return {
    id,
    turns,
    on: messages.on,
    tell: messages.tell,
    ask: messages.ask,
    onDeparture: (listener) => void listeners.push(listener),
    stand: roles.stand,
    async [Symbol.asyncDispose]() {
      looking[Symbol.dispose]();
      await session[Symbol.asyncDispose]();
    },
  };
}
