import { BerthError } from "../../contract/errors.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { count, machinesOn, soleSnapshotsOn } from "./contents.ts";
import { surveyImages } from "./images.ts";
import { findHost, requireFleet } from "./inspect.ts";
import { rescueId } from "./sweep.ts";
import { refuseWithVolumes } from "./volumes.ts";
import { lookUpHost } from "./where.ts";

const NAMED = 5;

/** Nothing on the host is touched. It joins again, as a new host, for as long as the membership lists it. */
export async function forgetHost(core: Core, caller: Caller, name: string): Promise<void> {
  requireOperator(caller);
  requireFleet(core, "forget one");
  await findHost(core, name);
  await core.db.transaction().execute(async (db) => {
    const isLost = (await lookUpHost(db, name))?.lostAt !== null;
    const machines = await machinesOn(db, name)
      .selectAll()
      .orderBy("seq")
      .limit(NAMED + 1)
      .execute();
    if (machines.length > 0) {
      const names = machines
        .slice(0, NAMED)
        .map((row) => `"${row.name}"`)
        .join(", ");
      throw new BerthError(
        "in_use",
        `host "${name}" has machines: ${names}${machines.length > NAMED ? " and more" : ""}`,
        {
          hint: isLost ? "`berth recover` or `berth rm` each of them first" : `berth hosts drain ${name}`,
        },
      );
    }
    await refuseWithVolumes(db, name);
    const sole = (await count(soleSnapshotsOn(db, name))) + (await surveyImages(db)).soleOn(name).length;
    if (sole > 0 && !isLost) {
      throw new BerthError("in_use", `host "${name}" has the only copy of ${sole} snapshots or images`, {
        hint: `berth hosts drain ${name}`,
      });
    }
    const held = await db.deleteFrom("holdings").where("host", "=", name).returning(["id", "fate"]).execute();
    for (const { id } of held.filter(({ fate }) => fate === "rescue"))
      await db.deleteFrom("commandKeys").where("holderId", "=", rescueId(id, name)).execute();
    await db.deleteFrom("hosts").where("name", "=", name).execute();
  });
  core.log.info({ host: name, actor: caller.actor }, "forgot a host");
}
