// The only place where a secret's value is sealed or opened.
import { BerthError } from "../../contract/errors.ts";
import { seal, unseal } from "../../lib/sealing.ts";
import type { Row } from "../../store/tables.ts";
import type { Core } from "../core.ts";
import { type VaultKey, vaultLocked } from "./key.ts";

export type SecretRow = Row<"secrets">;
type Binding = Pick<SecretRow, "id" | "projectId" | "hosts">;

const MISSING = "vault.key is missing";
const WRONG = "vault.key is not the key that sealed the secrets";

/** Whoever can write the database still cannot send a value to other hosts, or hand it to another project. */
const contextOf = ({ id, projectId, hosts }: Binding): string => `secret ${id} ${projectId} ${hosts}`;

/** The first secret makes the key. While other secrets need a key that is gone, none is made to take its place. */
export async function keyForSealing(core: Core, replacing: string): Promise<VaultKey> {
  const key = await core.vault.readKey();
  const stranded = await core.db
    .selectFrom("secrets")
    .select("id")
    .where("keyId", "!=", key?.id ?? "")
    .where("id", "!=", replacing)
    .limit(1)
    .executeTakeFirst();
  if (stranded) throw vaultLocked(key ? WRONG : MISSING);
  return key ?? core.vault.createKey();
}

/** The caller holds the vault's turn. */
export async function sealValue(core: Core, row: Binding, value: string): Promise<Pick<SecretRow, "sealed" | "keyId">> {
  const key = await keyForSealing(core, row.id);
  return { sealed: seal(key.bytes, contextOf(row), value), keyId: key.id };
}

export type Opened<T> = T & ({ value: string; problem: null } | { value?: undefined; problem: BerthError });

/** Each row with its value, or with why it has none. With no rows, the key is not needed. */
export async function openValues<T extends SecretRow>(core: Core, rows: T[]): Promise<Opened<T>[]> {
  if (rows.length === 0) return [];
  const key = await core.vault.readKey().catch((error: BerthError) => error);
  return rows.map((row) => {
    if (key instanceof BerthError) return { ...row, problem: key };
    if (key?.id !== row.keyId) return { ...row, problem: vaultLocked(key ? WRONG : MISSING) };
    try {
      return { ...row, value: unseal(key.bytes, contextOf(row), row.sealed), problem: null };
    } catch (cause) {
      const hint = `set it again: berth secret set ${row.name} --host RULE`;
      return {
        ...row,
        problem: new BerthError("conflict", `secret ${row.name} was altered in the database`, { hint, cause }),
      };
    }
  });
}
