import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../../contract/errors.ts";
import { connectGuest, type GuestConnection } from "../guest/connection.ts";
import { DEADLINE_MS } from "../guest/link.ts";

const RETRY_MS = 25;
/** A guest can kill the agent together with what restarts it. The machine is then of no use until it boots again. */
const GIVE_UP_MS = 10_000;

/** The connection to one boot's agent, made again whenever it drops. */
export interface AgentLine {
  /** Rejects with `unavailable` once the boot is over. */
  connection(): Promise<GuestConnection>;
  close(): void;
}

export function openAgentLine(options: {
  connect(): Duplex;
  patience: number;
  isFrozen(): boolean;
  isAlive(): Promise<boolean>;
  /** Tells an agent that may be new all that it should know. */
  greet(connection: GuestConnection): Promise<void>;
  onLost(): Promise<void>;
}): AgentLine {
  let closed = false;
  let failingSince: number | undefined;
  let latest: GuestConnection;

  function connect(): GuestConnection {
    latest = connectGuest({
      connect: () => options.connect(),
      deadlineMs: DEADLINE_MS * options.patience,
      isFrozen: () => options.isFrozen(),
      onClose() {
        current = reconnect();
      },
    });
    return latest;
  }

  async function reconnect(): Promise<GuestConnection | undefined> {
    failingSince ??= performance.now();
    await sleep(RETRY_MS);
    const lost = performance.now() - failingSince > GIVE_UP_MS * options.patience || !(await options.isAlive());
    if (closed) return undefined;
    if (lost) {
      await options.onLost();
      return undefined;
    }
    const connection = connect();
    options.greet(connection).then(
      () => {
        failingSince = undefined;
      },
      // If the connection dropped again, that starts the next try. Any other failure meets the next caller too.
      () => undefined,
    );
    return connection;
  }

  let current: Promise<GuestConnection | undefined> = Promise.resolve(connect());
  return {
    async connection() {
      const connection = await current;
      if (connection && !closed) return connection;
      throw bootOver();
    },
    close() {
      closed = true;
      latest.close();
    },
  };
}

export function bootOver(): BerthError {
  return new BerthError("unavailable", "the machine stopped during this request", { hint: "try again" });
}
