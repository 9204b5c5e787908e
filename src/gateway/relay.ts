import type { Socket } from "node:net";
import type { Transform } from "node:stream";
import { cut } from "./machine.ts";

/**
 * Copies bytes both ways, at the pace of the slower side. Each direction ends by itself, so a half-close passes
 * through; a side that fails resets the other. `filter` sees what the upstream sends.
 */
export function relay(client: Socket, upstream: Socket, filter?: Transform): void {
  upstream.allowHalfOpen = true;
  for (const [one, other] of [
    [client, upstream],
    [upstream, client],
  ] as const) {
    const onClose = () => {
      if (!one.readableEnded) cut(other);
      // It said all that it had to say and hears no more, so the other goes once it has been told everything.
      else if (other.writableFinished) other.destroy();
      else other.once("finish", () => other.destroy());
    };
    if (one.destroyed) onClose();
    else one.once("close", onClose);
  }
  client.pipe(upstream);
  (filter ? upstream.pipe(filter).on("error", () => cut(client)) : upstream).pipe(client);
}
