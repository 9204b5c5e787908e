// For work that makes nothing by which a retry could tell that it is done, such as a removal. A crash before the
// answer is stored runs the request again, so it leaves a note, which expires with the stored answers.
import { hash } from "node:crypto";
import type { Database } from "../../store/store.ts";
import type { Caller } from "./caller.ts";

const noteOf = (requestId: string): string => hash("sha256", `acted ${requestId}`);

/** Best in the transaction that does the work. */
export async function noteActed(db: Database, { requestId }: Caller): Promise<void> {
  if (requestId === undefined) return;
  await db
    .insertInto("requests")
    .values({ id: noteOf(requestId), fingerprint: "", createdAt: Date.now() })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function earlierTryActed(db: Database, { requestId }: Caller): Promise<boolean> {
  if (requestId === undefined) return false;
  return (
    (await db.selectFrom("requests").select("id").where("id", "=", noteOf(requestId)).executeTakeFirst()) !== undefined
  );
}
