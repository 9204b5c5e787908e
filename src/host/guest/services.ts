import type { GuestServices, ServiceLogChunk } from "../interface/guest.ts";
import { LogPosition, Nothing, Services } from "./answers.ts";
import { type Call, type Link, streamOf } from "./link.ts";

async function* logChunks(call: Call): AsyncGenerator<ServiceLogChunk, void> {
  let { cursor } = await call.expect(LogPosition);
  for (;;) {
    const item = await call.next();
    if (item.type === "bytes") {
      cursor += item.data.length;
      yield { data: item.data, cursor };
      continue;
    }
    const jump = call.parse(item, LogPosition.or(Nothing));
    if (!jump) return;
    cursor = jump.cursor;
  }
}

export function guestServices(link: Link): GuestServices {
  return {
    setServices: (specs) => link.ask("setServices", { specs }, Nothing),
    services: () => link.ask("services", {}, Services),
    restartService: (name) => link.ask("restartService", { name }, Nothing),
    serviceLogs(request, signal) {
      const call = link.open("serviceLogs", request, signal);
      return streamOf(call, logChunks(call));
    },
  };
}
