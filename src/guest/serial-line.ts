// Takes the host's connections, one at a time, where there is a line to the host and no socket.
import { fstatSync } from "node:fs";
import { LINE_OUT_FD, LISTENER_FD } from "../contract/guest/layout.ts";
import { CLOSED_MARK, escapeData, openMark, readLine } from "../contract/guest/serial-line.ts";
import { report } from "./failures.ts";
import { Descriptor } from "./linux/descriptor.ts";
import { attend, type Handlers } from "./serve.ts";

export async function serveSerialLine(handlers: Handlers): Promise<never> {
  const input = new Descriptor(LISTENER_FD);
  const output = fstatSync(LISTENER_FD).isFIFO() ? new Descriptor(LINE_OUT_FD) : input;
  let current: ReturnType<typeof attend> | undefined;
  let written: Promise<unknown> = Promise.resolve();

  /** In turn, so that no mark lands inside the last write of the connection before. */
  function write(bytes: Uint8Array): Promise<void> {
    const writing = written.then(() => output.write(bytes));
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
    for await (const piece of input) feed(piece);
    // A serial port reads as ended while no host is there.
    drop();
    await Bun.sleep(20);
  }
}
