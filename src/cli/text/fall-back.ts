import type { MachineInfo } from "@berth/sdk";
import { note } from "./print.ts";

/** A machine that has just been started has a reason only if it could not load its saved memory. */
export function noteFallBack({ name, state, reason }: MachineInfo): void {
  if (state === "running" && reason) note(`berth: ${name}: ${reason}`);
}
