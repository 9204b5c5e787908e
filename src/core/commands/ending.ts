// Waits for each command's end, and records it.

import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../../contract/errors.ts";
import { signalName } from "../../contract/signals.ts";
import { formatSize } from "../../contract/units.ts";
import type { CommandEnd } from "../../host/interface/commands.ts";
import { fromJson } from "../../store/json.ts";
import { prepared } from "../../store/prepared.ts";
import { system } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { followToEnd } from "../live/kept-commands.ts";
import { destroy } from "../machines/delete.ts";
import { diskFullAdvice } from "../machines/disk-full.ts";
import { lookUpMachine } from "../machines/rows.ts";
import { ofNoServer } from "../servers/stewards.ts";
import { fileFailure } from "../tasks/attempts.ts";
import { commandEnded, recordFailedStart } from "../timeline/commands.ts";
import { record } from "../timeline/record.ts";
import { type CommandRow, isForeground } from "./rows.ts";

const TIMEOUT_EXIT_CODE = 124;
const ADOPTED_AT_ONCE = 200;

const isAway = (error: unknown): boolean => hasCode(error, "unavailable");

type Outcome = Pick<CommandRow, "state" | "exitCode" | "signal" | "timedOut" | "reason">;

function outcomeOf(end: CommandEnd): Outcome {
  if (end.type === "interrupted")
    return { state: "interrupted", exitCode: null, signal: null, timedOut: 0, reason: end.reason };
  const signal = end.signal === null ? null : signalName(end.signal);
  if (end.timedOut)
    return { state: "exited", exitCode: TIMEOUT_EXIT_CODE, signal, timedOut: 1, reason: "it ran past its timeout" };
  return {
    state: "exited",
    exitCode: end.signal === null ? end.code : 128 + end.signal,
    signal,
    timedOut: 0,
    reason: null,
  };
}

async function explainShortage(core: Core, row: CommandRow, shortOf: "memory" | "disk"): Promise<string | null> {
  const machine = await lookUpMachine(core.db, row.projectId, row.machineId);
  if (!machine) return null;
  if (shortOf === "disk") return `out of disk: ${await diskFullAdvice(core, machine)}`;
  const limit = formatSize(fromJson(machine.settings).memory);
  return `out of memory: a process was killed, as the machine has ${limit}; \`berth update ${machine.name} --memory SIZE\` gives it more`;
}

const noteEnd = prepared((db, { id, ...end }: Outcome & Pick<CommandRow, "id" | "outputBytes" | "endedAt">) =>
  db.updateTable("commands").set(end).where("id", "=", id).where("endedAt", "is", null).returning("id"),
);

async function recordEnd(core: Core, row: CommandRow, end: CommandEnd): Promise<void> {
  const outcome = outcomeOf(end);
  if (end.shortOf) outcome.reason = await explainShortage(core, row, end.shortOf);
  // The server may have been away. The time is the guest's word, so it counts only within the possible.
  const claimed = end.type === "exit" ? end.at : undefined;
  const endedAt = Math.max(row.createdAt, Math.min(claimed ?? Number.POSITIVE_INFINITY, Date.now()));
  const data = await commandEnded(core, { ...row, ...outcome, outputBytes: end.outputBytes, endedAt });
  await fileFailure(core, { ...row, ...outcome, outputBytes: end.outputBytes, endedAt });
  await core.db.transaction().execute(async (db) => {
    const noted = await noteEnd(db, { id: row.id, ...outcome, outputBytes: end.outputBytes, endedAt });
    // Its server was given up for dead, and recorded it all the same.
    if (noted.length === 0) return;
    await record(db, system(row.projectId), { kind: "command.ended", machineId: row.machineId, data });
  });
}

/** Follows a command to its end. If `started` rejects, it never ran, and its row is taken back. */
export function watchCommand(
  core: Core,
  row: CommandRow,
  options: { started?: Promise<unknown>; ephemeral?: boolean } = {},
): Promise<void> {
  const foreground = isForeground(row);

  async function persist<T>(what: string, work: () => Promise<T>, mayPass?: (error: unknown) => boolean): Promise<T> {
    for (; ; await sleep(1000)) {
      try {
        return await work();
      } catch (err) {
        if (mayPass && !mayPass(err)) throw err;
        core.log.error({ err, command: row.id }, `cannot ${what}; trying again`);
      }
    }
  }

  async function follow(): Promise<void> {
    const [start] = await Promise.allSettled([options.started]);
    if (start.status === "rejected") {
      await core.db.deleteFrom("commands").where("id", "=", row.id).execute();
      return recordFailedStart(core, row, start.reason);
    }
    const { end, boot } = await persist("follow a command", () => followToEnd(core, row), isAway);
    // The result exists nowhere else, so a full disk is waited out.
    await persist("record a command's end", () => recordEnd(core, row, end));
    // Before the machine forgets the result, which a power cut would otherwise turn into "unknown".
    if (fromJson(row.request).once) await core.store.flush();
    if (foreground) core.activity.touch(row.machineId);
    // After the answer has left.
    setImmediate(() => inBackground(core, "release a command", core.host.commands.release(boot, row.id)));
    const machine = options.ephemeral && (await lookUpMachine(core.db, row.projectId, row.machineId));
    if (machine)
      inBackground(core, "delete a machine", destroy(core, system(row.projectId), machine, "its command ended"));
  }

  const recorded = follow();
  core.commands.add({ id: row.id, machineId: row.machineId, foreground, recorded });
  inBackground(core, "follow a command", recorded);
  return recorded;
}

/** Picks up the commands that were running when the server stopped. */
export async function adoptCommands(core: Core): Promise<void> {
  for (const row of await core.db.selectFrom("commands").selectAll().where("endedAt", "is", null).execute()) {
    if (!core.commands.recorded(row.id)) void watchCommand(core, row);
  }
}

/** Takes over the commands of servers that have died. Each goes to one of the servers that try. */
export async function adoptOrphans(core: Core): Promise<void> {
  const orphans = core.db.selectFrom("commands").select("id").where("endedAt", "is", null).where(ofNoServer);
  const claim = core.db.updateTable("commands").set({ serverId: core.peers.id }).returningAll();
  while (await orphans.limit(1).executeTakeFirst()) {
    for (const row of await claim.where("id", "in", orphans.limit(ADOPTED_AT_ONCE)).execute())
      if (!core.commands.recorded(row.id)) void watchCommand(core, row);
  }
}
