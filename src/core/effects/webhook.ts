// Tells a project's URL of each write that waits for a person. It is signed as Standard Webhooks describes.
import { createHmac, randomBytes } from "node:crypto";
import { isIP } from "node:net";
import type { SetWebhook, Webhook } from "../../contract/api/effects.ts";
import { BerthError } from "../../contract/errors.ts";
import { parseRule } from "../../contract/network/rule.ts";
import { seal, unseal } from "../../lib/sealing.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import type { Row } from "../../store/tables.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import { presentEffects } from "./inspect.ts";
import { sealingKey } from "./parts.ts";
import type { EffectRow } from "./rows.ts";

const RETRY_SECONDS = [2, 10, 60, 300, 1800, 7200];
const EACH_ROUND = 32;
const AT_ONCE = 8;

type WebhookRow = Row<"webhooks">;

const contextOf = ({ projectId, url }: Pick<WebhookRow, "projectId" | "url">) => `webhook ${projectId} ${url}`;

const lookUp = (core: Core, projectId: string) =>
  core.db.selectFrom("webhooks").selectAll().where("projectId", "=", projectId).executeTakeFirst();

function endpointOf(text: string) {
  const url = new URL(text);
  const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
  if (isIP(url.hostname.slice(1, -1)) === 6 || url.hostname.includes("*")) {
    throw new BerthError("invalid_argument", "url must have a name or an IPv4 address", {
      hint: "give its name",
      field: "url",
    });
  }
  return { url, host: url.hostname.replace(/\.$/, ""), port, rule: parseRule(`${url.hostname}:${port}`).text };
}

export async function getWebhook(core: Core, caller: Caller): Promise<Webhook> {
  // Its URL may hold a token.
  requireScope(caller, "admin");
  const row = await lookUp(core, caller.projectId);
  if (!row) throw new BerthError("not_found", "this project has no webhook", { hint: "berth webhook set URL" });
  return { url: row.url, createdAt: timeOf(row.createdAt), lastAt: timeOf(row.lastAt), lastError: row.lastError };
}

export async function setWebhook(
  core: Core,
  caller: Caller,
  { url }: SetWebhook,
): Promise<Webhook & { secret: string }> {
  requireScope(caller, "admin");
  const { host } = endpointOf(url);
  const [{ projectId }, secret] = [caller, randomBytes(32).toString("base64")];
  const sealedSecret = seal((await sealingKey(core)).bytes, contextOf({ projectId, url }), secret);
  const columns = { url, sealedSecret, createdAt: Date.now(), lastAt: null, lastError: null };
  await core.db
    .insertInto("webhooks")
    .values({ projectId, ...columns })
    .onConflict((conflict) => conflict.column("projectId").doUpdateSet(columns))
    .execute();
  await record(core.db, caller, { kind: "webhook.set", data: { host } });
  await core.store.flush();
  return { ...(await getWebhook(core, caller)), secret: `whsec_${secret}` };
}

export async function deleteWebhook(core: Core, caller: Caller): Promise<void> {
  await getWebhook(core, caller);
  await core.db.deleteFrom("webhooks").where("projectId", "=", caller.projectId).execute();
  await record(core.db, caller, { kind: "webhook.deleted" });
  await core.store.flush();
}

/** Returns why it failed, if it did. It goes through the gateway, so it reaches no address that a machine could not. */
async function call(core: Core, webhook: WebhookRow, effect: EffectRow): Promise<string | null> {
  const { url, host, port, rule } = endpointOf(webhook.url);
  const secret = unseal((await sealingKey(core)).bytes, contextOf(webhook), webhook.sealedSecret);
  const [presented] = await presentEffects(core, [effect]);
  // The request's content stays on this server.
  const data = { ...presented, request: null };
  const body = Buffer.from(JSON.stringify({ type: "effect.held", timestamp: timeOf(effect.createdAt), data }));
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signer = createHmac("sha256", Buffer.from(secret, "base64")).update(`${effect.id}.${timestamp}.`).update(body);
  const { reason, response } = await core.host.network.notify(
    { machineName: "webhook", mode: "allowlist", allow: [rule], deny: [], secrets: [] },
    {
      host,
      port,
      tlsName: url.protocol === "https:" ? host : null,
      version: 1,
      method: "POST",
      target: url.pathname + url.search,
      authority: url.host,
      headers: [
        ["Content-Type", "application/json"],
        ["Content-Length", String(body.length)],
        ["Webhook-Id", effect.id],
        ["Webhook-Timestamp", timestamp],
        ["Webhook-Signature", `v1,${signer.digest("base64")}`],
      ],
      body: body.toString("base64"),
      trailers: [],
      secrets: [],
    },
  );
  return response ? (response.status < 300 ? null : `it answered ${response.status}`) : reason;
}

export async function callWebhooks(core: Core): Promise<void> {
  const due = await core.db
    .selectFrom("effects")
    .selectAll()
    .where("dueAt", "<=", Date.now())
    .where("hold", "!=", "overwritten")
    .orderBy("dueAt")
    .limit(EACH_ROUND)
    .execute();
  await mapLimited(due, AT_ONCE, async (effect) => {
    const webhook = await lookUp(core, effect.projectId);
    const lastError = webhook ? await call(core, webhook, effect).catch(messageOf) : null;
    const retry = lastError === null ? undefined : RETRY_SECONDS[effect.notices];
    await core.db
      .updateTable("effects")
      .set({ dueAt: retry === undefined ? null : Date.now() + retry * 1000, notices: effect.notices + 1 })
      .where("id", "=", effect.id)
      .where("dueAt", "is not", null)
      .execute();
    await core.db
      .updateTable("webhooks")
      .set({ lastAt: Date.now(), lastError })
      .where("projectId", "=", effect.projectId)
      .execute();
  });
}
