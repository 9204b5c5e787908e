import type { SchemaModule } from "kysely";
import { access } from "./access.ts";
import { machines } from "./machines.ts";
import { network } from "./network.ts";
import { services } from "./services.ts";
import { ssh } from "./ssh.ts";
import { tasks } from "./tasks.ts";

/** In order. A released migration never changes: add another. */
export const MIGRATIONS: Record<string, (schema: SchemaModule) => Promise<void>> = {
  "001-access": access,
  "002-machines": machines,
  "003-ssh": ssh,
  "004-services": services,
  "005-network": network,
  "006-tasks": tasks,
};
