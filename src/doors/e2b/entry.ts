// The way into a sandbox: who asks, and as which of its users.
import { z } from "zod";
import { UserName } from "../../contract/api/values.ts";
import type { Caller } from "../../core/access/caller.ts";
import type { Core } from "../../core/core.ts";
import { filesOf } from "../../core/files/files.ts";
import type { OpenPass } from "../../core/ports/open-passes.ts";
import { getSandbox } from "../../core/sandboxes/inspect.ts";
import type { Sandbox } from "../../core/sandboxes/rows.ts";
import { authenticateToken, type TokenCaller } from "../../core/sandboxes/tokens.ts";
import type { GuestFiles } from "../../host/interface/guest.ts";
import { type Exchange, header, parse } from "./exchange.ts";

/** With no group: a signature joins its parts with colons. */
const Username = z.object({ username: UserName.regex(/^[^:]*$/, "must be a user's name") });

export interface Entry {
  core: Core;
  caller: Caller;
  sandbox: Sandbox;
  id: string;
  user: string;
  files: GuestFiles;
  /** For what stays open. It is withdrawn when the key is revoked. */
  holdOpen(): OpenPass;
}

function usernameOf(exchange: Exchange): string | undefined {
  if (exchange.path === "/files") return exchange.query.username;
  const encoded = /^Basic +(\S+)$/i.exec(header(exchange, "authorization") ?? "")?.[1];
  return encoded && Buffer.from(encoded, "base64").toString().split(":")[0];
}

/** The token names the sandbox, since some clients leave out the header that should. */
export async function enter(
  exchange: Exchange,
  identify = (): Promise<TokenCaller> =>
    authenticateToken(exchange.core, header(exchange, "x-access-token") ?? "", header(exchange, "e2b-sandbox-id")),
): Promise<Entry> {
  const { core } = exchange;
  let id = "";
  const caller = await exchange.admit(exchange.request, false, async () => {
    const holder = await identify();
    id = holder.sandboxId;
    return holder;
  });
  const sandbox = await getSandbox(core, caller, id);
  return {
    core,
    caller,
    sandbox,
    id,
    user: parse(Username, { username: usernameOf(exchange) || sandbox.defaultUser }).username,
    files: filesOf(core, caller, id),
    holdOpen: () => core.passes.open({ machineId: id, port: 0, kind: "E2B", keyId: caller.keyId }),
  };
}
