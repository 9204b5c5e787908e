// The line to the agent is two named pipes in the boot's directory. Unlike a socket of the host's, a pipe can be saved,
// so the parent of a live fork keeps its connection. Unlike a port, no program in the guest can reach it.
import { closeSync, constants, openSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { Duplex } from "node:stream";
import { MiB } from "../../../contract/units.ts";
import { run } from "../../../lib/programs.ts";
import { unless } from "../../../lib/system-errors.ts";
import { overSerialLine } from "../../guest/serial-line.ts";
import { bindAsync } from "../../linux/libc.ts";

const fcntl = bindAsync("int fcntl(int fd, int command, int value)");
const F_SETPIPE_SZ = 1031;
const { O_RDONLY, O_WRONLY, O_RDWR, O_NONBLOCK } = constants;

const pipesIn = (directory: string) => ({
  toGuest: join(directory, "to-guest"),
  fromGuest: join(directory, "from-guest"),
});

/** The sandbox's ends. */
export async function makeLine(directory: string): Promise<{ stdin: number; stdout: number } & Disposable> {
  const { toGuest, fromGuest } = pipesIn(directory);
  await run("mkfifo", ["--mode=600", toGuest, fromGuest]);
  using ends = new DisposableStack();
  const open = (path: string, flags: number): number => ends.adopt(openSync(path, flags | O_NONBLOCK), closeSync);
  // Open both ways, it does not end when the server does.
  const stdin = open(toGuest, O_RDWR);
  // A pipe opens for writing only while it has a reader. The sandbox must be none: runsc empties those that it saves.
  open(fromGuest, O_RDONLY);
  const stdout = open(fromGuest, O_WRONLY);
  // The agent can only poll for room, so the more the better. A host that refuses costs it only speed.
  await unless("EPERM", fcntl("enlarging a pipe", stdout, F_SETPIPE_SZ, MiB));
  const held = ends.move();
  return { stdin, stdout, [Symbol.dispose]: () => held.dispose() };
}

export function connectLine(directory: string): Duplex {
  const { toGuest, fromGuest } = pipesIn(directory);
  let fd: number | undefined;
  try {
    fd = openSync(fromGuest, O_RDONLY | O_NONBLOCK);
    const writer = new Socket({ fd: openSync(toGuest, O_WRONLY | O_NONBLOCK), readable: false });
    return overSerialLine(new Socket({ fd, writable: false }), writer);
  } catch (error) {
    if (fd !== undefined) closeSync(fd);
    // The sandbox is gone.
    return new Duplex().destroy(error as Error);
  }
}
