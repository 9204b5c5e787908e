// A desktop is a service, so its definition is all that says whether it is started, and how.
import { BerthError } from "../../contract/errors.ts";
import { DESKTOP_SCRIPT, type Screen } from "../../contract/guest/desktop.ts";
import { BUSYBOX } from "../../contract/guest/layout.ts";
import type { Database } from "../../store/store.ts";
import type { MachineRow } from "../machines/rows.ts";
import { definitionsOf } from "../services/definitions.ts";
import { SERVICE } from "./calls.ts";

export const argvFor = ({ mode, width, height }: Screen): string[] =>
  [BUSYBOX, "sh", DESKTOP_SCRIPT, mode, width, height].map(String);

export async function screenOf(db: Database, machineId: string): Promise<Screen | undefined> {
  const [, , script, mode, width, height] = (await definitionsOf(db, machineId)).get(SERVICE)?.argv ?? [];
  if (script !== DESKTOP_SCRIPT) return undefined;
  return { mode: mode === "browser" ? mode : "full", width: Number(width), height: Number(height) };
}

export async function requireStarted(db: Database, { id, name }: MachineRow): Promise<void> {
  if (await screenOf(db, id)) return;
  throw new BerthError("conflict", `the desktop of "${name}" is not started`, { hint: `berth desktop ${name}` });
}
