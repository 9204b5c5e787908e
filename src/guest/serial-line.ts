// Takes the host's connections, one at a time, where there is a line to the host and no socket.
import { constants, fstatSync, writeSync } from "node:fs";
import { LINE_OUT_FD, LISTENER_FD } from "../contract/guest/layout.ts";
import { CLOSED_MARK, escapeData, openMark, readLine } from "../contract/guest/serial-line.ts";
import { report, unless } from "./failures.ts";
import { Descriptor, wakeReady } from "./linux/descriptor.ts";
import { libc } from "./linux/libc.ts";
import { attend, type Handlers } from "./serve.ts";

const F_SETFL = 4;

type Line = AsyncIterable<Uint8Array> & Pick<Descriptor, "write">;

/** No `Descriptor`: gVisor crashes in the middle of a restore if one of the host's pipes is set to raise SIGIO. */
function pipesOfHost(): Line {
  for (const fd of [LISTENER_FD, LINE_OUT_FD]) libc.fcntl(fd, F_SETFL, constants.O_NONBLOCK);
  return {
    [Symbol.asyncIterator]: () => Bun.file(LISTENER_FD).stream()[Symbol.asyncIterator](),
    async write(data) {
      for (let at = 0, pauseMs = 1; at < data.length; ) {
        const count = unless(["EAGAIN"], () => writeSync(LINE_OUT_FD, data, at)) ?? 0;
        at += count;
        pauseMs = count > 0 ? 1 : Math.min(pauseMs * 2, 50);
        if (at < data.length) await Bun.sleep(pauseMs);
      }
    },
  };
}

function serialPort(): Line {
  const port = new Descriptor(LISTENER_FD);
  return {
    [Symbol.asyncIterator]: () => port[Symbol.asyncIterator](),
    write(data) {
      // It raises no signal when it has room again.
      const retry = setInterval(wakeReady, 20);
      return port.write(data).finally(() => clearInterval(retry));
    },
  };
}

export async function serveSerialLine(handlers: Handlers): Promise<never> {
  const line: Line = fstatSync(LISTENER_FD).isFIFO() ? pipesOfHost() : serialPort();
  let current: ReturnType<typeof attend> | undefined;
  let written: Promise<unknown> = Promise.resolve();

  /** In turn, so that no mark lands inside the last write of the connection before. */
  function write(bytes: Uint8Array): Promise<void> {
    const writing = written.then(() => line.write(bytes));
    // It fails while no host listens, and the next one calls anew.
    written = writing.catch(() => undefined);
    return writing;
  }

  function drop(): void {
    current?.end();
    current = undefined;
  }

  function hangUp(): void {
    drop();
    void write(CLOSED_MARK);
  }

  const feed = readLine({
    open(token) {
      drop();
      void write(openMark(token));
      const connection: typeof current = attend(handlers, {
        write: async (bytes) => (current === connection ? write(escapeData(bytes)) : undefined),
        close: () => (current === connection ? hangUp() : undefined),
      });
      current = connection;
    },
    data(data) {
      try {
        current?.feed(data);
      } catch (error) {
        report("the connection to the host", error);
        hangUp();
      }
    },
    closed: drop,
  });

  hangUp();
  for (;;) {
    for await (const piece of line) feed(piece);
    // A serial port reads as ended while no host is there.
    drop();
    await Bun.sleep(20);
  }
}
