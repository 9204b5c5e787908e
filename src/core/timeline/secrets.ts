// Knows each project's secrets, in order to keep them out of its timeline.

import { prepared } from "../../store/prepared.ts";
import type { Database } from "../../store/store.ts";
import type { Core } from "../core.ts";
import { topic } from "../servers/peers.ts";
import { openValues } from "../vault/values.ts";
import { createMask, type Mask } from "./mask.ts";

/** A value that was rotated or deleted may still work, so it is masked for as long as this process lives. */
const VALUES_KEPT = 2000;
const NO_SECRETS = createMask([]);
const LEARN = topic<string>("learn-secrets");

// `record` is handed only a transaction, so the process's one vault is kept here.
let server: Core | undefined;
const known = new Map<string, { stamp: string; names: Map<string, string>; mask: Mask }>();

export function maskSecretsOf(core: Core): void {
  server = core;
  core.peers.on(LEARN, async (projectId) => {
    await maskFor(core.db, projectId);
  });
}

/** Before a secret changes. A server that had never opened its present value could not mask that afterwards. */
export async function rememberSecrets(core: Core, projectId: string): Promise<void> {
  await Promise.all([maskFor(core.db, projectId), core.peers.ask(LEARN, projectId)]);
}

const stampOf = prepared((db, { projectId }: { projectId: string }) =>
  db
    .selectFrom("secrets")
    .select(({ fn }) => [fn.countAll<number>().as("count"), fn.sum<number | null>("updatedAt").as("sum")])
    .where("projectId", "=", projectId),
);

/** The mask for a project's text, as of its secrets now. */
export async function maskFor(db: Database, projectId: string): Promise<Mask> {
  // Asked each time, since another server may have set one.
  const [{ count, sum } = { count: 0, sum: null }] = await stampOf(db, { projectId });
  const stamp = `${count} ${sum}`;
  const before = known.get(projectId);
  if (!server || sum === null || before?.stamp === stamp) return before?.mask ?? NO_SECRETS;

  const opened = await openValues(
    server,
    await db.selectFrom("secrets").selectAll().where("projectId", "=", projectId).execute(),
  );
  const present = opened.flatMap(({ value, name }): [string, string][] => (value === undefined ? [] : [[value, name]]));
  const former = [...(before?.names ?? [])].slice(present.length - VALUES_KEPT);
  const names = new Map([...former, ...present]);
  const mask = createMask(names.entries().map(([value, name]) => ({ name, value })));
  // A vault that is locked is tried again.
  known.set(projectId, { stamp: present.length === opened.length ? stamp : "", names, mask });
  return mask;
}
