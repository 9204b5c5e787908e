// The key that seals secrets. It is a file of its own, so that a copy of the database gives nothing away.
import { hash, randomBytes } from "node:crypto";
import { open, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import { unless } from "../../lib/system-errors.ts";

const FORMAT = /^berth-vault-key-v1 ([0-9a-f]{64})\s*$/;

export interface VaultKey {
  /** Tells one key from another, and gives nothing away. */
  id: string;
  bytes: Buffer;
}

export interface Vault {
  /** Read afresh each time, so that a key that was put back counts at once. */
  readKey(): Promise<VaultKey | undefined>;
  createKey(): Promise<VaultKey>;
}

export function vaultLocked(cause: string): BerthError {
  return new BerthError("conflict", `the vault is locked: ${cause}`, {
    hint: "put the right vault.key back in the server's home and restart the server; if it is lost, delete every secret and that file, and set the secrets again",
  });
}

const keyOf = (hex: string): VaultKey => ({
  id: hash("sha256", `id ${hex}`).slice(0, 16),
  bytes: Buffer.from(hex, "hex"),
});

export function vaultAt(path: string): Vault {
  return {
    async readKey() {
      const text = await unless("ENOENT", readFile(path, "utf8")).catch(() => {
        throw vaultLocked("vault.key cannot be read");
      });
      if (text === undefined) return undefined;
      const hex = FORMAT.exec(text)?.[1];
      if (!hex) throw vaultLocked("vault.key is damaged, or was written by a newer Berth");
      return keyOf(hex);
    },
    async createKey() {
      const hex = randomBytes(32).toString("hex");
      await writeAtomically(path, `berth-vault-key-v1 ${hex}\n`);
      // A power cut must not keep a secret and lose its key.
      await using directory = await open(dirname(path));
      await directory.sync();
      return keyOf(hex);
    },
  };
}
