// Who has control. Every way to the desktop asks the database, each time, so every server gives the same answer.
import { hash } from "node:crypto";
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { MachineRow } from "../machines/rows.ts";

export interface Lock {
  /** Null unless a person has control. */
  holder: string | null;
  /** Changes with each hand-back, so it shows one that came and went between two looks. */
  era: string;
}

/** With the key in it, a viewer's id is of no use to somebody who reads it in a proxy's log. */
export function holderFor(caller: Caller, viewer: string | undefined): string | undefined {
  return viewer && hash("sha256", `${caller.keyId ?? caller.actor} ${viewer}`);
}

export async function lockOf(db: Database, machineId: string): Promise<Lock> {
  const row = await db
    .selectFrom("machines")
    .leftJoin("desktopLeases", "desktopLeases.machineId", "machines.id")
    .leftJoin("desktopHandBacks", "desktopHandBacks.machineId", "machines.id")
    .select(["holder", "desktopHandBacks.createdAt as handedBackAt"])
    .where("id", "=", machineId)
    .executeTakeFirst();
  return { holder: row?.holder ?? null, era: String(row?.handedBackAt ?? "") };
}

export function personHasControl({ name }: MachineRow, more = ""): BerthError {
  return new BerthError("person_has_control", `a person has control of the desktop of "${name}"${more}`, {
    hint: `wait for the hand-back (berth desktop wait ${name}), and then look at the page again`,
  });
}

/** `holder` is the caller's, if it names a viewer. */
export async function requireControl(db: Database, machine: MachineRow, holder?: string): Promise<Lock> {
  const lock = await lockOf(db, machine.id);
  if (lock.holder === null || lock.holder === holder) return lock;
  throw personHasControl(machine);
}
