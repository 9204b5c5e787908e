import { Duplex } from "node:stream";
import { type ConnectionHandler, ConnectionRefusedError, type GuestSockets } from "../interface/guest.ts";
import { Arrival, Dialled, Listening, misbehaved, Nothing, Opened, Ports } from "./answers.ts";
import type { Call, Link } from "./link.ts";

/** A guest decides how many connections arrive, and each may hold a window of the host's memory. */
const MAX_ACCEPTED = 256;

export function toDuplex(call: Pick<Call, "channel"> & Disposable): Duplex {
  const { channel } = call;
  return new Duplex({
    allowHalfOpen: true,
    read() {
      channel.receive().then(
        (item) => {
          if (!item) this.push(null);
          else if (item.type === "bytes" && item.data.length > 0) this.push(item.data);
          else this.destroy(misbehaved("something other than bytes on a connection"));
        },
        (error: Error) => this.destroy(error),
      );
    },
    write(data: Buffer, _encoding, done) {
      channel.write(data).then(() => done(), done);
    },
    final(done) {
      channel.end();
      done();
    },
    destroy(error, done) {
      call[Symbol.dispose]();
      done(error);
    },
  });
}

export function guestSockets(link: Link): GuestSockets {
  let accepted = 0;

  async function accept(connection: number): Promise<Duplex | undefined> {
    if (accepted >= MAX_ACCEPTED) {
      // Taking a connection and letting go of it at once turns it away.
      link.open("accept", { connection })[Symbol.dispose]();
      return undefined;
    }
    accepted++;
    const call = link.open("accept", { connection });
    try {
      await call.expect(Opened);
    } catch {
      // Its listener closed in the meantime, and nobody here knew of the connection yet.
      accepted--;
      return undefined;
    }
    return toDuplex(call).once("close", () => accepted--);
  }

  async function acceptAll(call: Call, onConnection: ConnectionHandler): Promise<void> {
    using _call = call;
    for (;;) {
      const arrival = call.parse(await call.next(), Arrival.or(Nothing));
      if (!arrival) return;
      const socket = await accept(arrival.connection);
      if (socket) onConnection(socket, arrival.peer);
    }
  }

  return {
    async dial(target, signal) {
      const call = link.open("dial", target, signal);
      const answer = await call.expect(Dialled);
      if (answer === "opened") return toDuplex(call);
      call[Symbol.dispose]();
      throw new ConnectionRefusedError(answer.refused);
    },
    async listen(target, onConnection) {
      const call = link.open("listen", target);
      const address = await call.expect(Listening);
      // However it ends, the caller has one thing to learn: that nothing listens any more.
      const closed = acceptAll(call, onConnection).catch(() => undefined);
      return { ...address, close: () => call[Symbol.dispose](), closed };
    },
    ports: () => link.ask("ports", {}, Ports),
  };
}
