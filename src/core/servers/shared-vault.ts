import { BerthError } from "../../contract/errors.ts";
import type { Core } from "../core.ts";
import { keyForSealing } from "../vault/values.ts";

/**
 * All servers must seal and sign with one key. The database keeps only the id of the one that its first server had, and
 * this server keeps the key itself from here on, whatever becomes of the file.
 */
export async function checkSharedVault(core: Core): Promise<void> {
  const key = await core.turns.take("vault", async () => {
    const shared = await core.db.selectFrom("sharedKeys").selectAll().where("name", "=", "vault").executeTakeFirst();
    if (!shared) {
      const first = await keyForSealing(core, "");
      await core.db.insertInto("sharedKeys").values({ name: "vault", keyId: first.id }).execute();
      await core.store.flush();
      return first;
    }
    const own = await core.vault.readKey();
    if (own?.id === shared.keyId) return own;
    const fault = own ? "this server's vault.key is not the one" : "this server lacks the vault.key";
    throw new BerthError("conflict", `${fault} that the database's other servers have`, {
      hint: "copy vault.key from another server's home into this one's; docs/servers.md says what to do if it is lost",
    });
  });
  core.vault = { readKey: async () => key, createKey: async () => key };
}
