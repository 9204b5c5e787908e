import type { AddSshKey, SshKey } from "../../contract/api/ssh.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Row } from "../../store/tables.ts";
import { type Caller, idFor, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { mapPage, readPage, timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import { parsePublicKey } from "./public-key.ts";

function present({ id, name, publicKey, fingerprint, apiKeyId, createdAt }: Row<"sshKeys">): SshKey {
  return { id, name, publicKey, fingerprint, apiKeyId, createdAt: timeOf(createdAt) };
}

function keysOf(core: Core, caller: Caller) {
  return core.db.selectFrom("sshKeys").selectAll().where("projectId", "=", caller.projectId);
}

/** Whether another project has the same key makes no difference here, so nobody can find that out. */
export async function addSshKey(core: Core, caller: Caller, input: AddSshKey): Promise<SshKey> {
  requireScope(caller, "operate");
  const { comment, ...key } = parsePublicKey(input.publicKey);
  const id = idFor(caller, "sshKey");
  const name = input.name ?? (comment.replace(/\p{Cc}/gu, " ").slice(0, 100) || id);
  // Only an admin may hand out access that outlasts its own.
  const apiKeyId = caller.scope === "admin" ? null : (caller.keyId ?? null);
  const added = await core.db.transaction().execute(async (db) => {
    const row = await db
      .insertInto("sshKeys")
      .values({ id, projectId: caller.projectId, apiKeyId, name, ...key, createdAt: Date.now() })
      .onConflict((conflict) => conflict.doNothing())
      .returningAll()
      .executeTakeFirst();
    if (row) await record(db, caller, { kind: "sshKey.added", data: { id, name, fingerprint: key.fingerprint } });
    if (row || apiKeyId !== null) return row;
    // An operate key may have added it first, and must not be able to take away what an admin gave.
    return db
      .updateTable("sshKeys")
      .set({ apiKeyId })
      .where("projectId", "=", caller.projectId)
      .where("fingerprint", "=", key.fingerprint)
      .where("apiKeyId", "is not", null)
      .returningAll()
      .executeTakeFirst();
  });
  if (added) await core.store.flush();
  return present(
    added ?? (await keysOf(core, caller).where("fingerprint", "=", key.fingerprint).executeTakeFirstOrThrow()),
  );
}

export async function listSshKeys(core: Core, caller: Caller, query: PageQuery): Promise<Page<SshKey>> {
  requireScope(caller, "read");
  const rows = keysOf(core, caller);
  return mapPage(await readPage(rows, query), present);
}

export async function deleteSshKey(core: Core, caller: Caller, reference: string): Promise<void> {
  requireScope(caller, "operate");
  const rows = await keysOf(core, caller)
    .where((where) => where.or({ id: reference, name: reference, fingerprint: reference }))
    .execute();
  // A name is free text, so it must not be able to shadow another key's id.
  const row = rows.find((key) => key.id === reference || key.fingerprint === reference) ?? rows[0];
  const quoted = JSON.stringify(reference);
  if (!row) throw new BerthError("not_found", `there is no SSH key ${quoted}`, { hint: "berth ssh-key ls" });
  if (rows.length > 1 && row.name === reference && row.id !== reference) {
    throw new BerthError("conflict", `${rows.length} SSH keys are named ${quoted}`, {
      hint: "give its id, which `berth ssh-key ls` shows",
    });
  }
  if (row.apiKeyId !== caller.keyId) requireScope(caller, "admin");
  await core.db.transaction().execute(async (db) => {
    await db.deleteFrom("sshKeys").where("id", "=", row.id).execute();
    await record(db, caller, { kind: "sshKey.revoked", data: { id: row.id, name: row.name } });
  });
  await core.store.flush();
}
