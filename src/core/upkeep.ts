import { forgetOldRequests } from "./access/idempotency.ts";
import { expiredLogs, forgetOldCommands } from "./commands/retention.ts";
import type { Core } from "./core.ts";
import { awaitDrivers, endLapsedLeases } from "./desktop/control.ts";
import { serveLedger, tendLedger } from "./effects/ledger.ts";
import { awaitBuildClients, endAbandonedBuilds } from "./environments/builds.ts";
import { expireSpareSteps } from "./environments/cache.ts";
import { removeUnusedImports } from "./exports/images.ts";
import { deleteExpiredMachines, tendStartedMachines, wakeStalledMachines } from "./machines/clocks.ts";
import { recoverMachines, restartMachinesThatExit } from "./machines/recover.ts";
import { recordOwnDecisions } from "./network/decisions.ts";
import { forgetIdleReaders } from "./news/news.ts";
import { tendObjects } from "./objects/queue.ts";
import { applyManifest, resumeManifests } from "./packages/manifest.ts";
import { withdrawLapsedPasses } from "./ports/pass.ts";
import { forgetExpiredLinks } from "./previews/links.ts";
import { tendSandboxes } from "./sandboxes/clock.ts";
import { sampleSandboxes } from "./sandboxes/metrics.ts";
import { tendFleet } from "./servers/fleet-upkeep.ts";
import { isAlone } from "./servers/peers.ts";
import { openSchedule, type Schedule } from "./servers/schedule.ts";
import { expiredSnapshots, removeUnwanted } from "./snapshots/delete.ts";
import { clearUpAfterCrash } from "./storage/leftovers.ts";
import { fileAttempts } from "./tasks/attempts.ts";
import { forgetOldAttempts } from "./tasks/retention.ts";
import { maskSecretsOf } from "./timeline/secrets.ts";
import { tendTimeline } from "./timeline/upkeep.ts";
import { tendUsage } from "./usage/upkeep.ts";
import { tendBuckets } from "./volumes/buckets.ts";
import { expireSpareCommits } from "./volumes/space.ts";

const SECOND = 1000;

/** Picks up where the last server left off, and then does what time asks for until disposed. */
export async function startUpkeep(core: Core): Promise<Schedule> {
  maskSecretsOf(core);
  serveLedger(core);
  restartMachinesThatExit(core);
  core.afterBoot.push((machine) => applyManifest(core, machine));
  if (isAlone(core)) {
    await clearUpAfterCrash(core);
    await removeUnusedImports(core);
    await recoverMachines(core);
    await resumeManifests(core);
  }
  const schedule = await openSchedule(core, async () => {
    await awaitBuildClients(core);
    await awaitDrivers(core);
  });
  const { every, everywhere } = schedule;
  if (!isAlone(core)) tendFleet(core, schedule);
  const often = (retentionSeconds: number): number => Math.min(600, retentionSeconds) * SECOND;

  everywhere(SECOND, "tend machines", tendStartedMachines);
  everywhere(SECOND, "wake machines that are in use", wakeStalledMachines);
  every(SECOND, "delete expired machines", deleteExpiredMachines);
  every(5 * SECOND, "remove unused imported images", removeUnusedImports);
  everywhere(SECOND, "end connections whose access has lapsed", withdrawLapsedPasses);
  every(SECOND, "free desktops whose driver has gone", endLapsedLeases);
  every(SECOND, "end abandoned builds", endAbandonedBuilds);
  every(600 * SECOND, "expire cached build steps", expireSpareSteps);
  every(SECOND, "file commands among their tasks' attempts", fileAttempts);
  every(3600 * SECOND, "expire attempts", forgetOldAttempts);
  every(3600 * SECOND, "forget idle readers of news", forgetIdleReaders);
  every(600 * SECOND, "forget expired links", forgetExpiredLinks);
  everywhere(SECOND, "record the gateway's decisions", recordOwnDecisions);
  tendTimeline(core, schedule);
  tendUsage(core, every);
  every(SECOND, "tend sandboxes", tendSandboxes);
  every(5 * SECOND, "sample sandboxes", sampleSandboxes);
  tendObjects(core, every);
  tendLedger(core, every);
  every(3 * SECOND, "tend the mounts of buckets", tendBuckets);
  every(3600 * SECOND, "expire cached repositories", expireSpareCommits);
  every(often(core.settings.snapshotRetention), "expire snapshots", async () =>
    removeUnwanted(core, await expiredSnapshots(core)),
  );
  every(often(core.settings.commandRetention), "expire commands", async () => {
    for (const { id } of await expiredLogs(core)) await core.host.commands.removeLog(id);
    await forgetOldCommands(core);
    await forgetOldRequests(core);
  });
  return schedule;
}
