// The only place where an effect's request and response are sealed or opened.
import type { Preview, StoredRequest, StoredResponse } from "../../contract/network/ledger.ts";
import { seal, unseal } from "../../lib/sealing.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import type { Core } from "../core.ts";
import type { VaultKey } from "../vault/key.ts";
import { keyForSealing } from "../vault/values.ts";

interface Parts {
  preview: Preview;
  request: StoredRequest;
  response: StoredResponse;
}
type Owner = Pick<Row<"effects">, "id" | "projectId" | "print">;

/** Not the effect's id, so that a fork's copy of a held write opens too. */
const contextOf = ({ projectId, print }: Owner, part: keyof Parts) => `effect ${projectId} ${print} ${part}`;

/** Throws if the vault is locked. Call it outside a transaction. */
export async function sealingKey(core: Core): Promise<VaultKey> {
  return (await core.vault.readKey()) ?? core.turns.take("vault", () => keyForSealing(core, ""));
}

/** Returns the size that it takes. */
export async function savePart<Part extends keyof Parts>(
  db: Database,
  key: VaultKey,
  effect: Owner,
  [part, value]: [Part, Parts[Part]],
): Promise<number> {
  const sealed = seal(key.bytes, contextOf(effect, part), JSON.stringify(value));
  await db
    .insertInto("effectParts")
    .values({ effectId: effect.id, part, sealed })
    .onConflict((conflict) => conflict.columns(["effectId", "part"]).doUpdateSet({ sealed }))
    .execute();
  return sealed.length;
}

/** For each effect, nothing if that part was erased or the vault's key is not the one that sealed it. */
export async function openParts<Part extends keyof Parts>(
  core: Core,
  effects: Owner[],
  part: Part,
): Promise<(Parts[Part] | undefined)[]> {
  if (effects.length === 0) return [];
  const key = await core.vault.readKey().catch(() => undefined);
  const ids = effects.map(({ id }) => id);
  const rows = await core.db
    .selectFrom("effectParts")
    .selectAll()
    .where("part", "=", part)
    .where("effectId", "in", ids)
    .execute();
  const byId = new Map(rows.map(({ effectId, sealed }) => [effectId, sealed]));
  return effects.map((effect) => {
    const sealed = byId.get(effect.id);
    try {
      return key && sealed
        ? (JSON.parse(unseal(key.bytes, contextOf(effect, part), sealed)) as Parts[Part])
        : undefined;
    } catch {
      // Another key sealed it.
      return undefined;
    }
  });
}
