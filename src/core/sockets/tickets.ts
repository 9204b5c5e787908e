// A browser cannot put a key in a WebSocket's headers, and a cookie authorises nothing. So it first gets a ticket.
import { hash, randomBytes } from "node:crypto";
import type { SocketTicket } from "../../contract/api/sockets.ts";
import { BerthError } from "../../contract/errors.ts";
import { localUrl } from "../../lib/local-url.ts";
import type { Caller } from "../access/caller.ts";
import { standingSession } from "../console/sessions.ts";
import type { Core } from "../core.ts";
import { timeOf } from "../pages.ts";

const LIFE_MS = 60_000;

const hashOf = (ticket: string, path: string): string => hash("sha256", `${ticket} ${path}`);

/** It gives no right that the caller lacks: the route that it opens does the authorising. */
export async function issueTicket(core: Core, caller: Caller, path: string): Promise<SocketTicket> {
  const ticket = randomBytes(32).toString("hex");
  const expiresAt = Date.now() + LIFE_MS;
  await core.db.deleteFrom("socketTickets").where("expiresAt", "<=", Date.now()).execute();
  await core.db
    .insertInto("socketTickets")
    .values({ hash: hashOf(ticket, path), caller: JSON.stringify({ ...caller, requestId: undefined }), expiresAt })
    .execute();
  const origin = localUrl(core.settings.listen, Boolean(core.settings.tlsCert)).replace(/^http/, "ws");
  return { ticket, url: `${origin}${path}?ticket=${ticket}`, expiresAt: timeOf(expiresAt) };
}

export async function redeemTicket(core: Core, ticket: string, path: string): Promise<Caller> {
  const used = await core.db
    .deleteFrom("socketTickets")
    .where("hash", "=", hashOf(ticket, path))
    .where("expiresAt", ">", Date.now())
    .returning("caller")
    .executeTakeFirst();
  if (!used) {
    throw new BerthError("unauthenticated", "this ticket has been used, has expired, or is for another path", {
      hint: "get a new one for each connection, from POST /v1/socket-tickets",
    });
  }
  const caller = JSON.parse(used.caller) as Caller;
  await requireStanding(core, caller);
  return caller;
}

/** For what outlasts the request that was authenticated. */
export async function requireStanding({ db }: Core, { keyId, sessionHash }: Caller): Promise<void> {
  const key = !keyId || (await db.selectFrom("apiKeys").select("id").where("id", "=", keyId).executeTakeFirst());
  if (key && (!sessionHash || (await standingSession(db, sessionHash)))) return;
  throw new BerthError("unauthenticated", "the key or session of this connection has ended", { hint: "sign in again" });
}
