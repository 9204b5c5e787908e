import type { ObjectTable } from "../tables.ts";

export interface TaskTables {
  tasks: ObjectTable & { projectId: string };
}
