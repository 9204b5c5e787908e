import type { DeleteResult } from "kysely";

/** Repeats a deletion that has a limit until it finds nothing. SQLite answers without yielding, so requests get their turn in between. */
export async function deleteInBatches(batch: { executeTakeFirst(): Promise<DeleteResult> }): Promise<void> {
  while ((await batch.executeTakeFirst()).numDeletedRows > 0) await new Promise(setImmediate);
}
