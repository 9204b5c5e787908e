import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../../../contract/errors.ts";
import type { HostCommands } from "../../../host/interface/commands.ts";
import { isHostAway, unlessAway } from "../away.ts";
import type { FleetCore } from "../fleet.ts";
import { answers, hostsAtHand, isLost, linkTo, requireSite, siteOfLog } from "../where.ts";
import { askAll, awaitAll, hostOf } from "./hosts.ts";

const RETRY_MS = 500;

export function routeCommands(core: FleetCore): HostCommands {
  return {
    start: async (boot, ...rest) => (await hostOf(core, boot)).commands.start(boot, ...rest),
    async ended(boot, id, options) {
      for (; ; await sleep(RETRY_MS)) {
        const site = await requireSite(core.db, boot);
        if (isLost(site)) return { type: "interrupted", reason: `its host "${site.name}" was lost`, outputBytes: 0 };
        // The link to a host is ended when that is lost, which ends this wait too.
        const end = answers(core, site) && (await unlessAway(linkTo(core, site).commands.ended(boot, id, options)));
        if (end) return end;
      }
    },
    release: (boot, id) => unlessAway(hostOf(core, boot).then((host) => host.commands.release(boot, id))),
    input: async (boot, ...rest) => (await hostOf(core, boot)).commands.input(boot, ...rest),
    resize: async (boot, ...rest) => (await hostOf(core, boot)).commands.resize(boot, ...rest),
    signal: async (boot, ...rest) => (await hostOf(core, boot)).commands.signal(boot, ...rest),
    hangUp: async (boot, ...rest) => (await hostOf(core, boot)).commands.hangUp(boot, ...rest),
    kill: async (boot, ...rest) => (await hostOf(core, boot)).commands.kill(boot, ...rest),

    /** A follower waits for a host that is away. What a lost host has of a log reads as cut, until it returns. */
    async *read(id, { cursor, follow, signal }) {
      for (; !signal?.aborted; await sleep(RETRY_MS)) {
        const site = await siteOfLog(core.db, id);
        if (!site || isLost(site)) return;
        try {
          for await (const event of linkTo(core, site).commands.read(id, { cursor, follow, signal })) {
            cursor = event.cursor;
            yield event;
          }
          return;
        } catch (error) {
          if (!follow || !isHostAway(error)) throw error;
        }
      }
    },
    async screen(id, size) {
      const site = await siteOfLog(core.db, id);
      if (!site) throw new BerthError("not_found", `no host has the output of command ${id}`, { hint: "berth hosts" });
      return linkTo(core, site).commands.screen(id, size);
    },
    listLogs: async () => (await askAll(core, (host) => host.commands.listLogs())).flat(),
    async removeLog(id) {
      // Its row may be gone, and a move leaves a part of it behind. What an absent host has is listed again later.
      const site = await siteOfLog(core.db, id);
      const stays = await core.db
        .selectFrom("stays")
        .select("host")
        .where("machineId", "=", core.db.selectFrom("commands").select("machineId").where("id", "=", id))
        .execute();
      const hosts = hostsAtHand(core).filter(({ row }) => !site || stays.some(({ host }) => host === row.name));
      await awaitAll(hosts, (host) => host.commands.removeLog(id));
    },
  };
}
