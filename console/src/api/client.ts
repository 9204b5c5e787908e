// The SDK's parts over fetch. Its `Berth` class is left out, since that looks for credentials on a disk.
import { keysOf, projectsOf } from "../../../sdk/typescript/src/access.ts";
import { commandsOf } from "../../../sdk/typescript/src/commands.ts";
import { effectsOf } from "../../../sdk/typescript/src/effects.ts";
import { environmentsOf } from "../../../sdk/typescript/src/environments.ts";
import { imagesOf } from "../../../sdk/typescript/src/images.ts";
import { machinesOf } from "../../../sdk/typescript/src/machines.ts";
import { secretsOf } from "../../../sdk/typescript/src/secrets.ts";
import { snapshotsOf } from "../../../sdk/typescript/src/snapshots.ts";
import { tasksOf } from "../../../sdk/typescript/src/tasks.ts";
import { timelineOf } from "../../../sdk/typescript/src/timeline.ts";
import { usageOf } from "../../../sdk/typescript/src/usage.ts";
import { createApi } from "../../../sdk/typescript/src/wire/api.ts";
import { transport } from "./transport.ts";

export { BerthError } from "../../../sdk/typescript/src/errors.ts";
export { pause } from "../../../sdk/typescript/src/wire/backoff.ts";

// A page on plain HTTP lacks this, unless it is on loopback. The SDK needs only that the value be unique.
if (!isSecureContext) Object.assign(crypto, { randomUUID: () => crypto.getRandomValues(new Uint32Array(5)).join("-") });

export const api = createApi({ transport, address: location.origin, headers: {} });

export const berth = {
  machines: machinesOf(api),
  commands: commandsOf(api),
  snapshots: snapshotsOf(api),
  timeline: timelineOf(api),
  tasks: tasksOf(api),
  effects: effectsOf(api),
  environments: environmentsOf(api),
  secrets: secretsOf(api),
  images: imagesOf(api),
  usage: usageOf(api),
  keys: keysOf(api),
  projects: projectsOf(api),
};

/** The start of a listing that may be very long. */
export async function first<Item>(most: number, items: AsyncIterable<Item>): Promise<Item[]> {
  const found: Item[] = [];
  for await (const item of items) if (found.push(item) === most) break;
  return found;
}
