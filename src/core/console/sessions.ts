// Signing a browser in. A link's code, or a pasted key, is traded for a session that stands in for that key.
import { CONSOLE_PATH, type ConsoleLink, type NewConsoleLink } from "../../contract/api/console.ts";
import { BerthError } from "../../contract/errors.ts";
import { localUrl } from "../../lib/local-url.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import type { Caller } from "../access/caller.ts";
import { hashKey, newKey } from "../access/keys.ts";
import type { Core } from "../core.ts";
import { timeOf } from "../pages.ts";

type Token = Row<"consoleTokens">;
type Holder = Pick<Token, "projectId" | "keyId">;

const LIFE_MS: Record<Token["kind"], number> = { code: 5 * 60_000, session: 12 * 3_600_000 };

export interface Session {
  token: string;
  expiresAt: string;
}

async function issue(db: Database, kind: Token["kind"], { projectId, keyId }: Holder): Promise<Session> {
  // It looks like a key, so whatever keeps keys out of the timeline and out of previews does the same for it.
  const token = newKey();
  const expiresAt = Date.now() + LIFE_MS[kind];
  await db.deleteFrom("consoleTokens").where("expiresAt", "<=", Date.now()).execute();
  await db
    .insertInto("consoleTokens")
    .values({ hash: hashKey(token), kind, projectId, keyId, expiresAt })
    .execute();
  return { token, expiresAt: timeOf(expiresAt) };
}

/** No key means root, so any other caller without one is refused. So is a session, which would never have to end. */
function holderOf({ projectId, keyId, actor, sessionHash }: Caller): Holder {
  if (!sessionHash && (keyId || actor === "root")) return { projectId, keyId: keyId ?? null };
  throw new BerthError("forbidden", "only an API key, or root, can sign a browser in", { hint: "run `berth console`" });
}

export async function createConsoleLink(core: Core, caller: Caller, input: NewConsoleLink): Promise<ConsoleLink> {
  const { token, expiresAt } = await issue(core.db, "code", holderOf(caller));
  // A browser sends no fragment, so the code is in no proxy's log.
  const path = `${CONSOLE_PATH}${input.page?.replace(/^\//, "") ?? ""}#code=${token}`;
  return { url: localUrl(core.settings.listen, Boolean(core.settings.tlsCert)) + path, path, expiresAt };
}

export const signInWithKey = (core: Core, caller: Caller): Promise<Session> =>
  issue(core.db, "session", holderOf(caller));

export function signInWithCode(core: Core, code: string): Promise<Session> {
  return core.db.transaction().execute(async (db) => {
    const used = await db
      .deleteFrom("consoleTokens")
      .where((where) => where.and({ hash: hashKey(code), kind: "code" }))
      .where("expiresAt", ">", Date.now())
      .returningAll()
      .executeTakeFirst();
    if (used) return issue(db, "session", used);
    throw new BerthError("unauthenticated", "this link has been used, or has expired", {
      hint: "run `berth console` for a new one",
    });
  });
}

export async function signOut(core: Core, token: string): Promise<void> {
  await core.db.deleteFrom("consoleTokens").where("hash", "=", hashKey(token)).execute();
  await core.store.flush();
}

export function standingSession(db: Database, hash: string): Promise<Token | undefined> {
  return db
    .selectFrom("consoleTokens")
    .selectAll()
    .where((where) => where.and({ hash, kind: "session" }))
    .where("expiresAt", ">", Date.now())
    .executeTakeFirst();
}
