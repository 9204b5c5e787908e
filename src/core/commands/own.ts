// Commands that Berth runs for its own ends. They are recorded, listed and followed like any other.
import { fromJson, toJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { bootOf, type MachineRow } from "../machines/rows.ts";
import type { CommandRow } from "./rows.ts";
import { launch, requestOf } from "./start.ts";

/** The fingerprint of each. */
export const OWN_COMMAND = "berth";

/** It wakes nothing and never waits for the machine's turn, so the caller may hold that. */
export function startOwnCommand(
  core: Core,
  caller: Caller,
  row: MachineRow,
  input: { argv: string[]; why: string; timeout: number },
): Promise<CommandRow> {
  // These two settings are about the user's commands.
  const settings = toJson({ ...fromJson(row.settings), snapshotBeforeCommand: false });
  const machine: MachineRow = { ...row, settings, ephemeral: 0 };
  const command = { id: newId("command"), input, request: requestOf(input), fingerprint: OWN_COMMAND };
  return launch(core, caller, { machine, boot: bootOf(row) }, command);
}
