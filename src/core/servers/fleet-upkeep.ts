// What a server does for the sake of the others: it answers them, and takes over from those that die.
import { adoptOrphans } from "../commands/ending.ts";
import { type Core, inBackground } from "../core.ts";
import { shareActivity } from "../machines/idleness.ts";
import { finishAbandonedDeletions, reviewDueHosts } from "../machines/review.ts";
import { shareDecisions } from "../network/decisions.ts";
import { clearUpAfterCrash, shareUnrecorded } from "../storage/leftovers.ts";
import { shareCatchingUp } from "../timeline/catch-up.ts";
import type { Schedule } from "./schedule.ts";

export function tendFleet(core: Core, { every, everywhere }: Schedule): void {
  shareActivity(core);
  shareDecisions(core);
  shareUnrecorded(core);
  shareCatchingUp(core);

  // The first server of a fleet that was down finds what all of them left.
  let crashed = true;
  const adopt = (): void => inBackground(core, "adopt commands", adoptOrphans(core));
  adopt();
  core.peers.onDeparture(() => {
    crashed = true;
    adopt();
    for (const host of core.stewards.hosts()) core.stewards.review(host);
  });

  everywhere(200, "review hosts", reviewDueHosts);
  // A server's last transaction can commit after it is known to be gone.
  every(10_000, "adopt commands", adoptOrphans);
  every(30_000, "finish deletions", finishAbandonedDeletions);
  every(5000, "clear up after a server", async () => {
    if (!crashed) return;
    crashed = false;
    await clearUpAfterCrash(core).catch((error: unknown) => {
      crashed = true;
      throw error;
    });
  });
}
