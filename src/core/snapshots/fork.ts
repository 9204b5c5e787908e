import type { Fork, ForkResult } from "../../contract/api/snapshots.ts";
import { unlessGone } from "../../contract/errors.ts";
import { toProblem } from "../../contract/problem.ts";
import { mapLimited } from "../../lib/turns.ts";
import { fromJson } from "../../store/json.ts";
import { type Caller, idFor } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { noteSelfFork } from "../inside/self-forks.ts";
import { checkLive } from "../live/save.ts";
import { checkDiskRoom } from "../machines/admission.ts";
import { type Blueprint, establish } from "../machines/establish.ts";
import { numberedNames } from "../machines/names.ts";
import { findMachine, liveMachines, type MachineRow, operate, presentMachine } from "../machines/rows.ts";
import { expiryOf, merge } from "../machines/settings.ts";
import { inheritNetwork } from "../network/policy.ts";
import { branchAtFork } from "../tasks/branches.ts";
import { mountsOf } from "../volumes/rows.ts";
import { deleteSnapshot } from "./delete.ts";
import { presentSnapshot, snapshotsOf } from "./rows.ts";
import { takeSnapshot } from "./take.ts";

const FORKS_AT_ONCE = 16;

async function namesFor(core: Core, parent: MachineRow, { name, count }: Fork): Promise<string[]> {
  if (name !== undefined) return count === 1 ? [name] : numberedNames(name, count);
  const stem = `${parent.name.slice(0, 48).replace(/-+$/, "")}-fork`;
  const taken = await liveMachines(core.db)
    .where("projectId", "=", parent.projectId)
    .where("name", "like", `${stem}-%`)
    .execute();
  return numberedNames(stem, count, new Set(taken.map((row) => row.name)));
}

export async function forkMachine(
  core: Core,
  caller: Caller,
  reference: string,
  input: Fork,
  also?: Blueprint["furnish"],
): Promise<ForkResult> {
  const found = await findMachine(core, caller, reference, "operate");
  checkLive(found, input);
  // A try that was cut off may have made forks, which a refusal would leave behind unknown to the caller.
  const begun = snapshotsOf(core.db, caller.projectId).where("id", "=", idFor(caller, "snapshot"));
  if (!(await begun.executeTakeFirst())) checkDiskRoom(await core.host.capacity());
  const labels = merge("labels", fromJson(found.labels), input.labels);

  // One call at a time for each parent, so that two never make up the same names.
  return core.turns.take(`fork:${found.id}`, async () => {
    const { parent, snapshot } = await operate(core, found, async (row) => ({
      parent: row,
      snapshot: await takeSnapshot(core, caller, row, { cause: "fork", live: input.live }),
    }));
    const errors: unknown[] = [];
    const forks = await mapLimited(
      [...(await namesFor(core, parent, input)).entries()],
      FORKS_AT_ONCE,
      async ([index, name]) => {
        try {
          const row = await establish(core, caller, {
            id: idFor(caller, "machine", index),
            name,
            image: parent.image,
            imageDigest: parent.imageDigest,
            isolation: parent.isolation,
            settings: fromJson(parent.settings),
            labels,
            expiresAt: input.ttl === undefined ? parent.expiresAt : expiryOf(input.ttl),
            snapshotId: snapshot.id,
            forkedFrom: parent.id,
            speculative: input.speculative,
            mounts: mountsOf(parent),
            taskId: input.newTask ? undefined : parent.taskId,
            async furnish(db, fork) {
              await inheritNetwork(db, parent.id, fork.id);
              await also?.(db, fork);
              await branchAtFork(db, parent, fork);
              await noteSelfFork(db, caller, parent, fork);
            },
          });
          return { name: row.name, machine: presentMachine(row), error: null };
        } catch (error) {
          core.log.warn({ err: error, machine: parent.id }, "a fork failed");
          errors.push(error);
          return { name, machine: null, error: toProblem(error) };
        }
      },
    );
    if (errors.length === forks.length) {
      await unlessGone(deleteSnapshot(core, caller, snapshot.id));
      throw errors[0];
    }
    return { snapshot: await presentSnapshot(core, snapshot), forks };
  });
}
