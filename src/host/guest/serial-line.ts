import { randomBytes } from "node:crypto";
import { Duplex, type Readable, type Writable } from "node:stream";
import { escapeData, openMark, readLine, TOKEN_LENGTH } from "../../contract/guest/serial-line.ts";

/** A connection to the agent over its serial line. It owns both streams, which may be one socket. */
export function overSerialLine(fromGuest: Readable, toGuest: Writable): Duplex {
  const opened = Promise.withResolvers<void>();
  let open = false;
  let token = "";

  function call(): void {
    // A guest that says "closed" without end, and reads nothing, must not fill this process.
    if (toGuest.writableNeedDrain) return;
    token = randomBytes(TOKEN_LENGTH / 2).toString("hex");
    toGuest.write(openMark(token));
  }

  const connection = new Duplex({
    read: () => void fromGuest.resume(),
    writev(chunks, done) {
      const data = escapeData(Buffer.concat(chunks.map(({ chunk }): Uint8Array => chunk)));
      void opened.promise.then(() => toGuest.write(data, done));
    },
    destroy(error, done) {
      fromGuest.destroy();
      toGuest.destroy();
      done(error);
    },
  });

  const feed = readLine({
    data(data) {
      if (open && !connection.push(data)) fromGuest.pause();
    },
    open(answer) {
      if (answer !== token) return;
      open = true;
      opened.resolve();
    },
    // An agent that has only just started may have missed the call.
    closed: () => (open ? void connection.destroy() : call()),
  });
  fromGuest.on("data", feed);
  for (const stream of [fromGuest, toGuest]) {
    stream.on("error", (error) => connection.destroy(error));
    stream.on("close", () => connection.destroy());
  }
  call();
  return connection;
}
