import type { Identity } from "../../contract/api/access.ts";
import { BerthError } from "../../contract/errors.ts";
import { VERSION } from "../../contract/version.ts";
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

export async function authenticate(core: Core, { apiKey, fromRoot, project }: Credentials): Promise<Caller> {
  if (apiKey === undefined && fromRoot) {
    const root = { projectId: "", scope: "admin", operator: true, actor: "root" } as const;
    return { ...root, projectId: (await findProject(core, root, project ?? DEFAULT_PROJECT)).id };
  }
  const key =
    apiKey && (await core.db.selectFrom("apiKeys").selectAll().where("hash", "=", hashKey(apiKey)).executeTakeFirst());
  if (!key) {
    throw new BerthError(
      "unauthenticated",
      apiKey ? "this API key is wrong, or was revoked" : "this request has no API key",
      {
        hint: "run `berth login URL` or set BERTH_API_KEY; on the server's host, `sudo berth key create` makes a key",
      },
    );
  }
  const caller = {
    projectId: key.projectId,
    scope: key.scope,
    operator: key.operator === 1,
    actor: `key:${key.name}`,
    keyId: key.id,
  };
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
