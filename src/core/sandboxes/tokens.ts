// A token stands for one key in one sandbox: it gives what that key gives, and ends when either is gone.
// It is MACHINE.KEY.PROOF, with a proof from the vault's key, so any server can check it and the database holds none.
import { createHmac, hash, timingSafeEqual } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { BerthError } from "../../contract/errors.ts";
import { callerWithKey } from "../access/authenticate.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import type { VaultKey } from "../vault/key.ts";
import { keyForSealing } from "../vault/values.ts";
import { findSandbox } from "./rows.ts";

const TOKENS_AT_ONCE = 200;

/** `access` is for commands and files, and `traffic` for ports. */
type Purpose = "access" | "traffic";

interface Holder {
  machineId: string;
  keyId: string;
}

/** A caller that may act in this one sandbox. */
export type TokenCaller = Caller & { sandboxId: string };

function tokenFor(key: VaultKey, purpose: Purpose, { machineId, keyId }: Holder): string {
  const proof = createHmac("sha256", key.bytes).update(`sandbox token 1 ${purpose} ${machineId} ${keyId}`);
  return `${machineId}.${keyId}.${proof.digest("hex")}`;
}

const same = (a: string, b: string): boolean =>
  timingSafeEqual(hash("sha256", a, "buffer"), hash("sha256", b, "buffer"));

export type Tokens = Record<Purpose, string>;
export type IssueTokens = (id: string) => Promise<Tokens>;

/** It comes before the work, so that nothing is made for a caller who could not be given its token. */
export async function tokenIssuer(core: Core, caller: Caller): Promise<IssueTokens> {
  const { keyId } = caller;
  // A console's session must not leave behind something that lasts as long as its key.
  if (!keyId || caller.sessionHash) {
    throw new BerthError("forbidden", "only an API key can be given a sandbox's token", {
      hint: "berth key create --e2b",
    });
  }
  const key = (await core.vault.readKey()) ?? (await core.turns.take("vault", () => keyForSealing(core, "")));
  return async (id) => {
    const holder = { machineId: (await findSandbox(core, caller, id, "read")).id, keyId };
    await core.db
      .insertInto("sandboxTokens")
      .values(holder)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return { access: tokenFor(key, "access", holder), traffic: tokenFor(key, "traffic", holder) };
  };
}

async function callerFor(core: Core, { machineId, keyId }: Holder): Promise<TokenCaller | undefined> {
  const caller = await callerWithKey(core, "id", keyId);
  return caller && { ...caller, operator: false, sandboxId: machineId };
}

/** The sandbox may be gone. */
export async function holderOfToken(core: Core, purpose: Purpose, token: string): Promise<TokenCaller | undefined> {
  const [machineId = "", keyId = ""] = token.split(".");
  const key = await core.vault.readKey();
  const genuine = key && same(token, tokenFor(key, purpose, { machineId, keyId }));
  return genuine ? callerFor(core, { machineId, keyId }) : undefined;
}

/** `named` is the sandbox that the request says it is for, if it does. */
export async function authenticateToken(core: Core, token: string, named?: string): Promise<TokenCaller> {
  const caller = await holderOfToken(core, "access", token);
  if (caller && caller.sandboxId === (named ?? caller.sandboxId)) return caller;
  throw new BerthError(
    "unauthenticated",
    "this access token is missing, wrong or another sandbox's, or its key was revoked",
    {
      hint: "Sandbox.connect() with a valid key gets a new one",
    },
  );
}

/** A signed URL names no sandbox, so each token is tried. `sign` gives the signature that a token would have made. */
export async function authenticateSignature(
  core: Core,
  signed: { signature: string; expiresAt: number | undefined; sign(token: string): string },
): Promise<TokenCaller> {
  const refuse = (why: string): BerthError =>
    new BerthError("unauthenticated", why, { hint: "make a new URL with downloadUrl() or uploadUrl()" });
  if ((signed.expiresAt ?? Infinity) < Date.now()) throw refuse("this URL's signature has expired");
  const key = await core.vault.readKey();
  const all = core.db.selectFrom("sandboxTokens").selectAll().orderBy("machineId").orderBy("keyId");
  for (let last: Holder = { machineId: "", keyId: "" }; key; await setImmediate()) {
    const holders: Holder[] = await all
      .where((where) => where(where.refTuple("machineId", "keyId"), ">", where.tuple(last.machineId, last.keyId)))
      .limit(TOKENS_AT_ONCE)
      .execute();
    const signer = holders.find((holder) => same(signed.signature, signed.sign(tokenFor(key, "access", holder))));
    const caller = signer && (await callerFor(core, signer));
    if (caller) return caller;
    const next = holders[TOKENS_AT_ONCE - 1];
    if (!next) break;
    last = next;
  }
  throw refuse("this URL's signature is wrong, or its sandbox or its key is gone");
}
