// A request that is sent again under the same Idempotency-Key does its work once.
//
// A stored answer covers a lost connection. A crash half-way stores none, so the request runs again, with the same
// `requestId`: the ids of what it makes come from that, and it finds what the first try made.

import { hash } from "node:crypto";
import { BerthError } from "../../contract/errors.ts";
import { seal, unseal } from "../../lib/sealing.ts";
import { deleteInBatches } from "../../store/batches.ts";
import { prepared } from "../../store/prepared.ts";
import type { Core } from "../core.ts";
import type { Caller } from "./caller.ts";

const KEPT_MS = 24 * 3600 * 1000;
const BATCH = 500;

export interface Repeatable {
  key: string;
  /** All of the request that matters. */
  content: string;
  /** False if running it again finds the first try's result anyway. */
  storeAnswer: boolean;
  /** Who shares the key, if it is not the caller's alone. */
  owner?: string | undefined;
}

const noteRequest = prepared((db, request: { id: string; fingerprint: string; createdAt: number }) =>
  db
    .insertInto("requests")
    .values(request)
    .onConflict((conflict) => conflict.column("id").doUpdateSet({ id: request.id }))
    .returningAll(),
);

export async function idempotently<Answer>(
  core: Core,
  caller: Caller,
  request: Repeatable,
  work: (caller: Caller) => Promise<Answer>,
): Promise<Answer> {
  // For one credential alone, so that no other key can collect an answer that it may not see.
  const secret = `${caller.projectId} ${request.owner ?? caller.keyId ?? caller.actor} ${request.key}`;
  const id = hash("sha256", `id ${secret}`);
  const fingerprint = hash("sha256", `${secret} ${request.content}`);
  // Answers can hold a new API key.
  const cipherKey = hash("sha256", `answer ${secret}`, "buffer");

  async function attempt(): Promise<Answer> {
    const [first] = await noteRequest(core.db, { id, fingerprint, createdAt: Date.now() });
    if (first?.fingerprint !== fingerprint) {
      throw new BerthError("idempotency_mismatch", "this Idempotency-Key was used for a different request", {
        hint: "use a new key for each new request, and the same one only to retry it",
      });
    }
    if (first.answer !== null) return (JSON.parse(unseal(cipherKey, id, first.answer)) as { answer: Answer }).answer;

    // With the time, a key that is used again after it has expired names new things.
    const answer = await work({ ...caller, requestId: `${id} ${first.createdAt}` });
    if (request.storeAnswer) {
      const sealed = seal(cipherKey, id, JSON.stringify({ answer }));
      await core.db.updateTable("requests").set({ answer: sealed }).where("id", "=", id).execute();
    }
    return answer;
  }

  return request.storeAnswer ? core.turns.take(`request:${id}`, attempt) : attempt();
}

export async function forgetOldRequests(core: Core): Promise<void> {
  const old = core.db
    .selectFrom("requests")
    .select("id")
    .where("createdAt", "<", Date.now() - KEPT_MS);
  await deleteInBatches(core.db.deleteFrom("requests").where("id", "in", old.limit(BATCH)));
}
