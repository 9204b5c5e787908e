// Saving a machine's memory: for a snapshot, after which it goes on, or for an archive.
import { randomUUID } from "node:crypto";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { requireCapability } from "../../contract/tiers.ts";
import { fromJson, type Json, toJson } from "../../store/json.ts";
import type { SavedState } from "../../store/tables/live.ts";
import type { Core } from "../core.ts";
import { carryKnowledge } from "../effects/knowledge.ts";
import { bootOf, change, diskOf, type MachineRow } from "../machines/rows.ts";

export function checkLive(
  { isolation, mounts }: Pick<MachineRow, "isolation"> & { mounts: string | null },
  request: { live?: boolean | undefined },
): void {
  if (request.live) requireCapability(isolation, "live", { doing: "save memory and running processes", field: "live" });
  if (!request.live || mounts === null) return;
  throw new BerthError(
    "unsupported",
    "the memory of a machine with mounts cannot be saved: the files that it has open would not be",
    {
      hint: "leave out --live, or use a machine with no --mount",
      field: "live",
    },
  );
}

/** Leaves the machine standing still, with its memory on its disk. The caller holds its turn, and lets it go on. */
async function pauseAndSave(core: Core, machine: MachineRow): Promise<SavedState> {
  if (machine.state !== "running" && machine.state !== "asleep") {
    throw new BerthError(
      "machine_not_running",
      `machine "${machine.name}" is ${machine.state}, so it has no memory to save`,
      {
        hint: `leave out --live, or first: berth resume ${machine.name}`,
      },
    );
  }
  const [id, boot] = [randomUUID(), bootOf(machine)];
  await core.host.machines.save(boot, id);
  // The agent forgets a command only after its end is recorded, so the saved one knows all of these.
  const commands = await core.db
    .selectFrom("commands")
    .select(["id", "request", "fingerprint", "key", "createdAt"])
    .where((where) => where.and(boot))
    .where("endedAt", "is", null)
    .orderBy("seq")
    .execute();
  await core.host.machines.seal(
    boot,
    commands.map((command) => command.id),
  );
  return { id, commands, own: false };
}

async function carryOn(core: Core, machine: MachineRow): Promise<void> {
  await core.host.machines.carryOn(bootOf(machine)).catch((error: unknown) => {
    // It is not running, or no longer.
    if (!hasCode(error, "unavailable")) throw error;
  });
}

/** A command that was started with `once`, if there is one. */
export const runsOnce = (state: SavedState): string | undefined =>
  state.commands.find(({ request }) => fromJson(request).once !== undefined)?.id;

/** `at` is a moment at which the machine stood still. */
export async function snapshotWithMemory(
  core: Core,
  machine: MachineRow,
  snapshotId: string,
): Promise<{ savedState: Json<SavedState>; at: number }> {
  await using _paused = { [Symbol.asyncDispose]: () => carryOn(core, machine) };
  // One that was archived with its memory has that on its disk already.
  const state = machine.savedState ? fromJson(machine.savedState) : await pauseAndSave(core, machine);
  const once = runsOnce(state);
  if (once) {
    throw new BerthError("conflict", `command ${once} is to run once in its task, and would carry on in every copy`, {
      hint: `\`berth wait ${once}\` first, or leave out --live`,
    });
  }
  const at = Date.now();
  await core.host.storage.createSnapshot(diskOf(machine), snapshotId);
  return { savedState: toJson({ ...state, own: false }), at };
}

/** Leaves the machine paused, for the reconciler to stop. If this fails, it runs on. */
export async function saveToArchive(core: Core, machine: MachineRow): Promise<MachineRow> {
  if (machine.savedState) return machine;
  let row: MachineRow;
  const beganAt = Date.now();
  try {
    const savedState = toJson({ ...(await pauseAndSave(core, machine)), own: true });
    row = await change(core.db, machine, { savedState, state: "stopping", desired: "archived" });
  } catch (error) {
    await carryOn(core, machine);
    throw error;
  }
  await carryKnowledge(core.db, row.id, beganAt);
  await core.store.flush();
  return row;
}
