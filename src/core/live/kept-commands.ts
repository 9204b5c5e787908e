// The commands of a machine that is archived with its memory are still running, and wait for its next boot.
import type { CommandEnd } from "../../host/interface/commands.ts";
import type { BootRef } from "../../host/interface/machines.ts";
import { fromJson } from "../../store/json.ts";
import { type CommandRow, lookUpCommand } from "../commands/rows.ts";
import type { Core } from "../core.ts";
import { lookUpMachine, type MachineRow } from "../machines/rows.ts";

export function keepsCommand(machine: MachineRow | undefined, id: string): boolean {
  const state = machine?.savedState && fromJson(machine.savedState);
  return Boolean(state && state.own && state.commands.some((command) => command.id === id));
}

/** Follows a command through every boot that it is carried into. `boot` is the one in which it ended. */
export async function followToEnd(core: Core, row: CommandRow): Promise<{ end: CommandEnd; boot: BootRef }> {
  const options = { attached: fromJson(row.request).attach };
  let boot = { machineId: row.machineId, generation: row.generation };
  let end = await core.host.commands.ended(boot, row.id, options);
  while (end.type === "interrupted") {
    // Taken before the look, so that a change after it is not missed.
    const rest = core.commands.rest(row.id);
    if (keepsCommand(await lookUpMachine(core.db, row.projectId, row.machineId), row.id)) {
      await rest();
      end = { ...end, reason: "the machine was archived, and did not carry on from its saved memory" };
      continue;
    }
    const { generation } = (await lookUpCommand(core, row.projectId, row.id)) ?? boot;
    if (generation === boot.generation) break;
    await core.host.commands.release(boot, row.id);
    boot = { ...boot, generation };
    const ending = core.host.commands.ended(boot, row.id, options);
    core.commands.noteMoved(row.id);
    end = await ending;
  }
  return { end, boot };
}
