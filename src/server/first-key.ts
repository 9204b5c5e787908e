import { existsSync } from "node:fs";
import { unlessGone } from "../contract/errors.ts";
import { createKey, deleteKey } from "../core/access/keys.ts";
import { ensureDefaultProject } from "../core/access/projects.ts";
import type { Core } from "../core/core.ts";
import { writeAtomically } from "../lib/atomic-file.ts";

const NAME = "admin";

/** Makes the operator's key and writes it to `file`. Deleting that file and restarting the server replaces the key. */
export async function ensureFirstKey(core: Core, file: string): Promise<void> {
  const root = { projectId: await ensureDefaultProject(core), scope: "admin", operator: true, actor: "berth" } as const;
  if (existsSync(file)) return;
  await unlessGone(deleteKey(core, root, NAME));
  const { key } = await createKey(core, root, { name: NAME, scope: "admin", operator: true });
  await writeAtomically(file, `${key}\n`);
}
