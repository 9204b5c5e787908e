import type { Database } from "../../store/store.ts";
import { newId } from "../ids.ts";

/** Begins a task, and returns its id. */
export async function insertTask(db: Database, projectId: string): Promise<string> {
  const id = newId("task");
  await db.insertInto("tasks").values({ id, projectId, createdAt: Date.now() }).execute();
  return id;
}
