// Machines that are booted ahead, so that a create has only to give one its name. Each is claimed once, and never comes back.

import type { UnclaimedDisks } from "../../host/interface/storage.ts";
import { createTurns } from "../../lib/turns.ts";
import { repeat } from "../../lib/waiting.ts";
import type { Core } from "../core.ts";
import { DISK_TO_CREATE, MEMORY_TO_START } from "./room.ts";
import { defaultSettings } from "./settings.ts";
import { bootSpare, removeLeftSpares, type Spare, type SpareKind } from "./spares.ts";

/** A boot would take the cores from the first command of the machine that was just made. */
const REFILL_AFTER_MS = 100;
const LOOK_EVERY_MS = 2000;
const AFTER_FAILURE_MS = 30_000;

/** No machine is booted ahead while one of these is open. Disposing of it puts back a spare that was not used. */
export interface Offer extends Disposable {
  spare: Spare | undefined;
  /** The spare may have a row from now on. */
  use(): void;
}

export interface ReadyMachines extends AsyncDisposable {
  offer(wanted: SpareKind): Offer;
  count(): number;
}

/** Call it before machines are recovered, which would take what the last server kept ready for strays. */
export async function openReadyMachines(
  core: Core,
  options: { size: number; marks: UnclaimedDisks },
): Promise<ReadyMachines & { fill(): void }> {
  const { size, marks } = options;
  await removeLeftSpares(core, marks);
  const waiting: Spare[] = [];
  const turns = createTurns();
  const timers = new DisposableStack();
  let open = 0;
  let failedAt = Number.NEGATIVE_INFINITY;
  let soon: NodeJS.Timeout | undefined;

  const suits = ({ kind }: Spare, wanted: SpareKind): boolean =>
    kind.imageDigest === wanted.imageDigest && kind.memory === wanted.memory;
  const takeOut = (spare: Spare | undefined): Spare | undefined =>
    spare && waiting.includes(spare) ? waiting.splice(waiting.indexOf(spare), 1)[0] : undefined;

  /** Does one thing that is due, and says whether there was one. */
  async function step(): Promise<boolean> {
    const { images, machines } = core.host;
    const [image, capacity] = await Promise.all([images.find(images.defaultName), core.host.capacity()]);
    const settings = defaultSettings(capacity);
    const kind = image && { imageDigest: image.digest, memory: settings.memory };
    for (const spare of waiting.slice()) {
      // It died, was paused for a full disk, or stands on an image that has been built again.
      const isGood = (await machines.status(spare.machineId))?.asleep === false && kind && suits(spare, kind);
      if (!isGood) await takeOut(spare)?.remove();
    }
    // What is left on a full host is for machines that somebody has asked for.
    const hasRoom = capacity.diskRoom >= 2 * DISK_TO_CREATE && capacity.memoryAvailable >= 2 * MEMORY_TO_START;
    if (!kind || !hasRoom || open > 0 || waiting.length >= size || timers.disposed) return false;
    waiting.push(await bootSpare(core, marks, kind, settings));
    return true;
  }

  const tend = (): Promise<void> =>
    turns.take("tend", async () => {
      try {
        while (performance.now() - failedAt > AFTER_FAILURE_MS && (await step()));
      } catch (err) {
        failedAt = performance.now();
        core.log.warn({ err }, "cannot keep a machine ready; creates boot their own meanwhile");
      }
    });

  return {
    fill() {
      if (size === 0) return;
      soon = timers.adopt(setTimeout(() => void tend(), REFILL_AFTER_MS).unref(), clearTimeout);
      timers.use(repeat(LOOK_EVERY_MS, tend, (err) => core.log.error({ err }, "cannot tend the ready machines")));
    },
    offer(wanted) {
      open++;
      const spare = takeOut(waiting.find((each) => suits(each, wanted)));
      let isUsed = false;
      return {
        spare,
        use: () => void (isUsed = true),
        [Symbol.dispose]() {
          if (spare && !isUsed) waiting.unshift(spare);
          if (--open === 0 && !timers.disposed) soon?.refresh();
        },
      };
    },
    count: () => waiting.length,
    async [Symbol.asyncDispose]() {
      timers.dispose();
      await turns.take("tend", () => Promise.all(waiting.splice(0).map((spare) => spare.remove())));
    },
  };
}
