// A network between a server and a host that a test can break.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export async function startRelay(port: number) {
  const sockets = new Set<Socket>();
  const state = { refusing: false, toHost: true, toServer: true };
  const listener = createServer({ noDelay: true }, (near) => {
    if (state.refusing) return void near.destroy();
    const far = connect({ host: "127.0.0.1", port, noDelay: true });
    for (const [from, to, way] of [
      [near, far, "toHost"],
      [far, near, "toServer"],
    ] as const) {
      sockets.add(from);
      from.on("data", (data) => state[way] && to.write(data));
      from.on("error", () => from.destroy());
      from.on("close", () => sockets.delete(from) && to.destroy());
    }
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");

  /** Ends the connections that there are. With `refusing`, no other is made until the next call. */
  function cut({ refusing = false } = {}): void {
    Object.assign(state, { refusing, toHost: true, toServer: true });
    for (const socket of sockets) socket.destroy();
  }
  return {
    address: { host: "127.0.0.1", port: (listener.address() as AddressInfo).port },
    cut,
    /** What goes that way is lost without a sign, until the next cut. */
    swallow: (way: "toHost" | "toServer") => void (state[way] = false),
    [Symbol.dispose]() {
      listener.close();
      cut();
    },
  };
}
