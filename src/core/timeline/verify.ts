import type { Verification, VerifyQuery } from "../../contract/api/timeline.ts";
import { checkChain } from "../../contract/timeline/chain.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { eventsBetween } from "./read.ts";
import { chainOf, eventsIn, findScope, type Scope } from "./scope.ts";

export async function verifyChain(
  database: Database,
  scope: Scope,
  { anchor, signal }: { anchor?: string | undefined; signal?: AbortSignal | undefined } = {},
): Promise<Verification> {
  const { chain, last } = await database
    .transaction()
    .setAccessMode("read only")
    .execute(async (db) => ({
      chain: await chainOf(db, scope.id),
      last: await eventsIn(db, scope).select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst(),
    }));
  const { length = 0, head = null, expired = 0, base = null } = chain ?? {};
  const check = checkChain({ ...scope, base, anchor });
  for await (const event of eventsBetween(
    database,
    scope,
    {},
    { after: -Number.MAX_SAFE_INTEGER, through: last?.seq ?? 0 },
  )) {
    signal?.throwIfAborted();
    check.add(event);
    if (check.problem) break;
  }
  if (check.head !== head || check.events !== length - expired) {
    check.problem ??= `the end is not as it was recorded: ${check.events} events are there, of ${length - expired}`;
  }
  check.end();
  // Retention overtook the reading.
  if (check.problem && ((await chainOf(database, scope.id))?.expired ?? 0) !== expired)
    return verifyChain(database, scope, { anchor, signal });
  const { events, problem } = check;
  return { intact: problem === null, chain: scope.id, events, expired, head: check.head, problem };
}

export async function verifyTimeline(
  core: Core,
  caller: Caller,
  query: VerifyQuery,
  signal?: AbortSignal,
): Promise<Verification> {
  return verifyChain(core.db, await findScope(core, caller, query), { anchor: query.anchor, signal });
}
