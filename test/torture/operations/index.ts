import { COMMANDS } from "./commands.ts";
import type { Operation } from "./context.ts";
import { FILES } from "./files.ts";
import { MACHINES } from "./machines.ts";
import { SETTINGS } from "./settings.ts";
import { SNAPSHOTS } from "./snapshots.ts";
import { TASKS } from "./tasks.ts";

export const OPERATIONS: Record<string, Operation> = {
  ...MACHINES,
  ...COMMANDS,
  ...FILES,
  ...SNAPSHOTS,
  ...SETTINGS,
  ...TASKS,
};
