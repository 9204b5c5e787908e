// Non-blocking I/O on any descriptor: pipes, terminals, sockets, inotify.
//
// Bun's own streams read ahead, make sockets where commands expect pipes, and cannot pause a terminal. So the agent
// makes the system calls itself. Bun's event loop cannot watch a bare descriptor, but it does wake for signals: a
// descriptor that is being waited on raises SIGIO, and `poll` then tells which ones are ready.
import { constants } from "node:fs";
import { MAX_PAYLOAD_BYTES } from "../../contract/guest/frames.ts";
import { check, ERRNO, errno, libc, O_CLOEXEC, systemError } from "./libc.ts";

const [F_SETFL, F_SETOWN, O_ASYNC] = [4, 8, 0o20000];
const [POLLIN, POLLOUT] = [1, 4];
const FIONREAD = 0x541b;

interface Waiter {
  fd: number;
  events: number;
  /** Makes the call again, and tells whether it got anywhere. It takes the place of `poll`'s answer. */
  retry?(): boolean;
  resolve(): void;
}

const waiters = new Set<Waiter>();
const scratch = Buffer.allocUnsafeSlow(MAX_PAYLOAD_BYTES.bytes);

/** A `struct pollfd` is two words: the descriptor, then the events asked for and those found, 16 bits each. */
function pollNow(list: Pick<Waiter, "fd" | "events">[]): (index: number) => boolean {
  const table = new Int32Array(list.length * 2);
  for (const [index, { fd, events }] of list.entries()) {
    table[index * 2] = fd;
    table[index * 2 + 1] = events;
  }
  while (libc.poll(table, list.length, 0) < 0 && errno() === ERRNO.EINTR);
  return (index) => (table[index * 2 + 1] ?? 0) >>> 16 !== 0;
}

/** Call it after a change that raises no signal, as when a terminal is closed. */
export function wakeReady(): void {
  const list = [...waiters];
  if (list.length === 0) return;
  const isReady = pollNow(list);
  for (const [index, waiter] of list.entries()) if (waiter.retry?.() ?? isReady(index)) waiter.resolve();
}

process.on("SIGIO", wakeReady);

let streak = 0;

/** A descriptor that is always ready would otherwise keep signals and timers from ever running. */
function takeTurns(): Promise<void> | undefined {
  if (++streak < 32) return undefined;
  streak = 0;
  return new Promise((resolve) => setImmediate(resolve));
}

export class Descriptor {
  #fd: number;
  readonly #waiting = new Set<Waiter>();

  /** Takes ownership of `fd`. */
  constructor(fd: number) {
    this.#fd = fd;
    libc.fcntl(fd, F_SETFL, constants.O_NONBLOCK);
    libc.fcntl(fd, F_SETOWN, process.pid);
  }

  /** -1 once closed, so that a late call fails with EBADF and never reaches a reused number. */
  get fd(): number {
    return this.#fd;
  }

  #wait(events: number, retry?: () => boolean): Promise<void> | undefined {
    if (this.#fd < 0) return undefined;
    // Armed only during a wait: a busy writer would otherwise raise a signal for every write.
    if (this.#waiting.size === 0) libc.fcntl(this.#fd, F_SETFL, constants.O_NONBLOCK | O_ASYNC);
    const { promise, resolve } = Promise.withResolvers<void>();
    const waiter: Waiter = {
      fd: this.#fd,
      events,
      retry,
      resolve: () => {
        waiters.delete(waiter);
        this.#waiting.delete(waiter);
        if (this.#waiting.size === 0) libc.fcntl(this.#fd, F_SETFL, constants.O_NONBLOCK);
        resolve();
      },
    };
    waiters.add(waiter);
    this.#waiting.add(waiter);
    // What happened before it was armed raised no signal.
    if (!(retry?.() ?? pollNow([waiter])(0))) return promise;
    waiter.resolve();
    return takeTurns();
  }

  /** Also resolves at the end of the stream, on an error, and on `close`. */
  async readable(): Promise<void> {
    await this.#wait(POLLIN);
  }

  async writable(): Promise<void> {
    await this.#wait(POLLOUT);
  }

  /** Empty at the end of the stream, and undefined if nothing is there yet. The next read anywhere overwrites it. */
  readNow(limit = scratch.length): Buffer | undefined {
    const count = libc.read(this.#fd, scratch, Math.min(limit, scratch.length));
    if (count >= 0) return scratch.subarray(0, count);
    const cause = errno();
    if (cause === ERRNO.EAGAIN || cause === ERRNO.EINTR) return undefined;
    // A terminal ends with EIO, once no program has it open.
    if (cause === ERRNO.EIO) return scratch.subarray(0, 0);
    throw systemError(cause, "read");
  }

  /** Its bytes, up to the end of the stream. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    for (;;) {
      const piece = this.readNow();
      if (piece?.length === 0) return;
      if (piece) yield Buffer.from(piece);
      await (piece ? takeTurns() : this.readable());
    }
  }

  /** `onProgress` hears of each part as the kernel takes it. */
  async write(data: Uint8Array, onProgress?: (count: number) => void): Promise<void> {
    let at = 0;
    let failure: Error | undefined;
    const attempt = (): boolean => {
      const count = libc.write(this.#fd, data.subarray(at), data.length - at);
      const cause = count < 0 ? errno() : 0;
      if (cause === ERRNO.EAGAIN || cause === ERRNO.EINTR) return false;
      if (count < 0) failure = systemError(cause, "write");
      else {
        at += count;
        onProgress?.(count);
      }
      return true;
    };
    while (at < data.length) {
      // A Unix socket signals room once for each write that it refused, and that signal can come when it is full
      // again. Only another write asks for the next one, so `poll` will not do here.
      if (!attempt()) await this.#wait(POLLOUT, attempt);
      if (failure) throw failure;
    }
  }

  /** How many bytes wait in a pipe. */
  pending(): number {
    const count = new Int32Array(1);
    libc.ioctl(this.#fd, FIONREAD, count);
    return count[0] ?? 0;
  }

  close(): void {
    for (const waiter of this.#waiting) waiter.resolve();
    if (this.#fd >= 0) libc.close(this.#fd);
    this.#fd = -1;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

export function pipe(): { reader: number; writer: number } {
  const ends = new Int32Array(2);
  check(libc.pipe2(ends, O_CLOEXEC), "pipe");
  const [reader = -1, writer = -1] = ends;
  return { reader, writer };
}
