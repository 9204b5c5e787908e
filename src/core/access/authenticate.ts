import type { Identity } from "../../contract/api/access.ts";
import { BerthError } from "../../contract/errors.ts";
import { VERSION } from "../../contract/version.ts";
import { prepared } from "../../store/prepared.ts";
import { standingSession } from "../console/sessions.ts";
import type { Core } from "../core.ts";
import type { Caller } from "./caller.ts";
import { hashKey } from "./keys.ts";
import { DEFAULT_PROJECT, findProject } from "./projects.ts";

export interface Credentials {
  apiKey?: string | undefined;
  /** The request came by the socket that only root can open. */
  fromRoot?: boolean;
  /** The project to act in, if not the key's own. */
  project?: string | undefined;
}

const ROOT = { projectId: "", scope: "admin", operator: true, actor: "root" } as const;

const keyBy = (column: "hash" | "id") =>
  prepared((db, { value }: { value: string }) => db.selectFrom("apiKeys").selectAll().where(column, "=", value));
const KEY_BY = { hash: keyBy("hash"), id: keyBy("id") };

export async function callerWithKey(core: Core, column: "hash" | "id", value: string): Promise<Caller | undefined> {
  const [key] = await KEY_BY[column](core.db, { value });
  if (!key) return undefined;
  const { id: keyId, projectId, scope } = key;
  return { projectId, scope, operator: key.operator === 1, actor: `key:${key.name}`, keyId };
}

async function callerWithSession(core: Core, sessionHash: string): Promise<Caller | undefined> {
  const session = await standingSession(core.db, sessionHash);
  if (!session) return undefined;
  const holder = session.keyId === null ? ROOT : await callerWithKey(core, "id", session.keyId);
  return holder && { ...holder, projectId: session.projectId, sessionHash };
}

export async function authenticate(core: Core, { apiKey, fromRoot, project }: Credentials): Promise<Caller> {
  if (apiKey === undefined && fromRoot)
    return { ...ROOT, projectId: (await findProject(core, ROOT, project ?? DEFAULT_PROJECT)).id };
  const hash = apiKey && hashKey(apiKey);
  const caller = hash && ((await callerWithKey(core, "hash", hash)) ?? (await callerWithSession(core, hash)));
  if (!caller) {
    throw new BerthError(
      "unauthenticated",
      apiKey ? "this API key is wrong, or was revoked" : "this request has no API key",
      {
        hint: "run `berth login URL` or set BERTH_API_KEY; on the server's host, `sudo berth key create` makes a key",
      },
    );
  }
  return project === undefined ? caller : { ...caller, projectId: (await findProject(core, caller, project)).id };
}

export async function identify(core: Core, caller: Caller): Promise<Identity> {
  const { name } = await findProject(core, caller, caller.projectId);
  return {
    project: name,
    scope: caller.scope,
    operator: caller.operator,
    keyId: caller.keyId ?? null,
    version: VERSION,
  };
}
