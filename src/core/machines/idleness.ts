// A server knows of the use that goes through it, and writes none of it down. The others are asked before it counts as idle.
import type { Core } from "../core.ts";
import { topic } from "../servers/peers.ts";

const IDLE = topic<string, number | undefined>("idle");
const FORGET = topic<string>("forget-machine");

/** As far as this server has seen, so never less than the truth. */
export const idleHere = (core: Core, id: string): number =>
  core.commands.keepAwake(id) ? 0 : core.activity.idleSeconds(id);

export async function idleSeconds(core: Core, id: string): Promise<number> {
  for (const seconds of await core.peers.ask(IDLE, id)) core.activity.touch(id, seconds);
  return idleHere(core, id);
}

export function forgetActivity(core: Core, id: string): void {
  core.activity.forget(id);
  core.peers.tell(FORGET, id);
}

export function shareActivity(core: Core): void {
  core.peers.on(IDLE, (id) =>
    core.commands.keepAwake(id) || core.activity.knows(id) ? idleHere(core, id) : undefined,
  );
  core.peers.on(FORGET, (id) => core.activity.forget(id));
}
