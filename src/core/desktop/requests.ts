// An agent asks for a person. A request ends when a person has had control, or when it is withdrawn.
import type { Desktop, DesktopRequest } from "../../contract/api/desktop.ts";
import type { Page } from "../../contract/api/values.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine } from "../machines/rows.ts";
import { recordRationed } from "../timeline/rationed.ts";
import { maskFor } from "../timeline/secrets.ts";
import { presentDesktop, presentRequest } from "./status.ts";

export async function askForPerson(core: Core, caller: Caller, reference: string, why: string): Promise<Desktop> {
  const machine = await findMachine(core, caller, reference, "operate");
  const machineId = machine.id;
  await core.db.transaction().execute(async (db) => {
    const asked = { actor: caller.actor, reason: (await maskFor(db, caller.projectId)).apply(why) };
    const changed = await db
      .insertInto("desktopRequests")
      .values({ machineId, ...asked, createdAt: Date.now() })
      .onConflict((conflict) =>
        conflict.column("machineId").doUpdateSet(asked).where("desktopRequests.reason", "!=", asked.reason),
      )
      .returning("reason")
      .executeTakeFirst();
    const event = { kind: "desktop.requested", machineId, summary: `asked for a person: ${why}` };
    if (changed) await recordRationed(core, db, caller, { ...event, data: changed });
  });
  return presentDesktop(core.db, machine);
}

export async function withdrawRequest(core: Core, caller: Caller, reference: string): Promise<void> {
  const { id: machineId } = await findMachine(core, caller, reference, "operate");
  await core.db.transaction().execute(async (db) => {
    const open = db.deleteFrom("desktopRequests").where("machineId", "=", machineId);
    const event = { kind: "desktop.requestWithdrawn", machineId, summary: "withdrew the request for a person" };
    if (await open.returning("machineId").executeTakeFirst()) await recordRationed(core, db, caller, event);
  });
}

export async function listRequests(core: Core, caller: Caller): Promise<Page<DesktopRequest>> {
  requireScope(caller, "read");
  const rows = await core.db
    .selectFrom("desktopRequests")
    .innerJoin("machines", "machines.id", "desktopRequests.machineId")
    .selectAll("desktopRequests")
    .select("machines.name")
    .where("projectId", "=", caller.projectId)
    .where("desired", "!=", "deleted")
    .orderBy("desktopRequests.createdAt")
    .execute();
  return { items: rows.map((row) => presentRequest(row, row.name)), nextCursor: null };
}
