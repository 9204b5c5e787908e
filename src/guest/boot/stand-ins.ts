// Until systemd runs, the agent listens where systemd and Docker will. A client that connects starts the boot, and is
// joined to the real socket when that is over. So any client works first thing, by whatever path it was started.
import { chmodSync, chownSync, lstatSync, rmSync } from "node:fs";
import { MISSING, report, unless } from "../failures.ts";
import type { Descriptor } from "../linux/descriptor.ts";
import { connect, connectionsTo, endWrites, listen } from "../linux/sockets.ts";

export interface StandIn {
  /** Whether its path now leads to the real socket. */
  isReplaced(): boolean;
  /** Clients that have already connected carry on. */
  retire(): Promise<void>;
}

async function forward(from: Descriptor, to: Descriptor): Promise<void> {
  try {
    for await (const piece of from) await to.write(piece);
  } finally {
    endWrites(to);
  }
}

/** The real socket sees the agent, and so root: `mode` and `gid` must admit nobody whom it would treat as less. */
export function standIn(options: { path: string; mode: number; gid: number; boot(): Promise<void> }): StandIn {
  const { path } = options;
  rmSync(path, { force: true });
  const listener = listen({ path });
  chownSync(path, 0, options.gid);
  chmodSync(path, options.mode);
  // The listener keeps this inode alive, so no other file can have its number.
  const { ino } = lstatSync(path);
  const isOurs = () => unless(MISSING, () => lstatSync(path))?.ino === ino;

  async function join(socket: Descriptor): Promise<void> {
    using client = socket;
    await options.boot();
    using real = await connect({ path }, 1000);
    await Promise.allSettled([forward(client, real), forward(real, client)]);
  }

  void (async () => {
    for await (const { socket } of connectionsTo(listener)) join(socket).catch((error) => report(path, error));
  })();

  return {
    isReplaced: () => unless(MISSING, () => lstatSync(path).ino !== ino) ?? false,
    async retire() {
      if (isOurs()) rmSync(path, { force: true });
      // One turn, for a client that connected just now.
      await Bun.sleep(1);
      listener.close();
    },
  };
}
