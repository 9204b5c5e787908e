import { randomBytes } from "node:crypto";
import { lstat } from "node:fs/promises";
import { connect, type Socket } from "node:net";
import { isDeepStrictEqual } from "node:util";
import type { KernelSettings } from "../../../contract/guest/calls.ts";
import { MiB } from "../../../contract/units.ts";
import { createTurns } from "../../../lib/turns.ts";
import { overSerialLine } from "../../guest/serial-line.ts";
import type { MachineLimits } from "../../interface/machines.ts";
import type { BootPlace, Holder, Instance } from "../runtime.ts";
import { PATIENCE } from "./installation.ts";
import { runState, tellQemu } from "./monitor.ts";
import { diskSizeFor } from "./own-disk.ts";
import { saveState } from "./saved-state.ts";
import { freezeDisk } from "./steward.ts";
import { readVmRecord, vmPaths } from "./vm-record.ts";

const LOOK_EVERY_MS = 5000;
/** The guest is not troubled with a smaller change in its room. */
const ROOM_STEP = 8 * MiB;

export function instanceAt({ directory }: BootPlace, holder?: Holder): Instance {
  const record = readVmRecord(directory);
  if (!record) throw new Error(`${vmPaths(directory).record} is missing`);
  const patience = PATIENCE[record.hardware.accelerator];
  let line: Socket | undefined;
  let limits: Pick<KernelSettings, "pids" | "diskSize" | "diskRoom"> = {
    pids: record.pids,
    diskSize: 0,
    diskRoom: record.diskLimit,
  };
  /** They differ if the limits were changed while it slept. */
  let latest: MachineLimits | undefined;
  let applied: MachineLimits | undefined;
  let frozen: AsyncDisposable | undefined;
  let told: typeof limits | undefined;
  let lookedAt = 0;
  const turns = createTurns();

  /** The guest's own file system enforces the limit, so that programs hear of a full disk when they write. */
  const measure = async ({ disk, pids }: MachineLimits): Promise<typeof limits> => {
    const { size, blocks } = await lstat(record.disk);
    const diskSize = Math.max(size, diskSizeFor(disk));
    if (diskSize > size) await tellQemu(directory, "block_resize", { device: "disk", size: diskSize });
    const heldBySnapshots = Math.max(0, ((await holder?.diskUsed()) ?? 0) - blocks * 512);
    return { pids, diskSize, diskRoom: Math.max(0, disk - Math.floor(heldBySnapshots / ROOM_STEP) * ROOM_STEP) };
  };

  /** It pauses when the pool refuses a write, and pauses again if there is still no room. */
  async function revive(): Promise<void> {
    if ((await runState(directory)) === "io-error") await tellQemu(directory, "cont");
  }

  /** In turn, so that older limits never land on newer ones. */
  const applyLimits = (wanted: MachineLimits): Promise<void> =>
    turns.take("limits", async () => {
      limits = await measure(wanted);
      if (!isDeepStrictEqual(limits, told)) await holder?.greet();
      [told, applied] = [limits, wanted];
    });

  return {
    patience,
    accelerator: record.hardware.accelerator,
    connect() {
      line = connect(vmPaths(directory).agent);
      return overSerialLine(line, line);
    },
    settings(wanted) {
      latest = wanted;
      const kernel = { ...limits, patience, now: Date.now(), seed: randomBytes(32).toString("hex") };
      return { waitForBoot: record.waitForBoot, kernel };
    },
    applyLimits: (wanted) => revive().then(() => applyLimits(wanted)),
    woke: async () => (latest && latest !== applied ? applyLimits(latest) : undefined),
    async refresh(wanted) {
      if (performance.now() - lookedAt < LOOK_EVERY_MS) return;
      lookedAt = performance.now();
      // Not awaited, as a stuck guest must not hold up the other machines. What fails is tried again at the next look.
      void Promise.allSettled([revive(), turns.busy("limits") ? undefined : applyLimits(wanted)]);
    },
    quiesce: () => freezeDisk(directory, record.hardware),
    oomKills: async (agent) => (await agent.vitals()).oomKills,
    // It only explains a command's end, which must not be lost because the guest is going.
    diskIsFull: (agent) =>
      agent.vitals().then(
        ({ diskFree }) => diskFree < 4 * MiB,
        () => false,
      ),
    live: {
      async pause() {
        // So that the disk is whole without the memory, for a diff, or if that cannot be loaded.
        frozen ??= await freezeDisk(directory, record.hardware);
        await tellQemu(directory, "stop");
      },
      async save(into) {
        const held = line;
        held?.cork();
        await saveState(directory, record, into).finally(() => held?.uncork());
      },
      async unpause() {
        await using _frozen = frozen;
        frozen = undefined;
        await tellQemu(directory, "cont");
      },
    },
  };
}
