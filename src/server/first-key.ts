import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { BerthError, unlessGone } from "../contract/errors.ts";
import type { Caller } from "../core/access/caller.ts";
import { createKey, deleteKey } from "../core/access/keys.ts";
import { ensureDefaultProject } from "../core/access/projects.ts";
import type { Core } from "../core/core.ts";
import { isAlone } from "../core/servers/peers.ts";
import { writeAtomically } from "../lib/atomic-file.ts";
import { unless } from "../lib/system-errors.ts";

const NAME = "admin";

async function keyIn(file: string): Promise<string | undefined> {
  const key = (await unless("ENOENT", readFile(file, "utf8")))?.trim();
  if (key === undefined || /^berth_[0-9a-f]{64}$/.test(key)) return key;
  throw new BerthError("invalid_argument", `${file} does not hold an API key`, {
    hint: "write berth_ and 64 random hex digits in it, or delete it to have one made",
  });
}

async function makeKey(core: Core, root: Caller, file: string): Promise<void> {
  const given = await keyIn(file);
  await unlessGone(deleteKey(core, root, NAME));
  const { id, key } = await createKey(core, root, { name: NAME, scope: "admin", operator: true }, given);
  if (given === undefined) await writeAtomically(file, `${key}\n`);
  await core.db
    .insertInto("sharedKeys")
    .values({ name: NAME, keyId: id })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ keyId: id }))
    .execute();
}

/**
 * Makes the operator's key and writes it to `file`. On one host, deleting that file and restarting the server replaces
 * the key. A fleet's homes come and go, so it makes the key once, or takes the one that its first server finds there.
 */
export function ensureFirstKey(core: Core, file: string): Promise<void> {
  return core.turns.take("first-key", async () => {
    const projectId = await ensureDefaultProject(core);
    const made = isAlone(core)
      ? existsSync(file)
      : await core.db.selectFrom("sharedKeys").select("name").where("name", "=", NAME).executeTakeFirst();
    if (!made) await makeKey(core, { projectId, scope: "admin", operator: true, actor: "berth" }, file);
  });
}
