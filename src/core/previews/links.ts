import { hash } from "node:crypto";
import type { CreatePreviewLink, Preview, PreviewAccess, PreviewLink } from "../../contract/api/previews.ts";
import type { Page } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, type MachineRow, reload } from "../machines/rows.ts";
import { expiryOf } from "../machines/settings.ts";
import { timeOf } from "../pages.ts";
import { withdrawLapsedPasses } from "../ports/pass.ts";
import { record } from "../timeline/record.ts";
import { LINK_PARAMETER, newSecret, originOf, type PreviewName } from "./addresses.ts";

const PRIVATE_LINK_SECONDS = 24 * 3600;
/** For each machine, of each kind. */
const MOST_LINKS = 1000;

/** All that is stored of a secret. It also ties the secret to one port of one machine, and to one way of showing it. */
export function grantId({ machineId, port }: PreviewName, access: PreviewAccess, secret = ""): string {
  return hash("sha256", `1 ${machineId} ${port} ${access} ${secret}`);
}

export function standingGrants(db: Database, machineId: string) {
  return db
    .selectFrom("previewGrants")
    .where("machineId", "=", machineId)
    .where((where) => where.or([where("expiresAt", "is", null), where("expiresAt", ">", Date.now())]));
}

/** A new private link pushes out the oldest, since every `berth url` makes one. Somebody relies on each of the others. */
async function makeRoom(db: Database, machine: MachineRow, access: PreviewAccess): Promise<void> {
  const grants = standingGrants(db, machine.id)
    .select("id")
    .where("access", "=", access)
    .orderBy("expiresAt", (order) => order.desc().nullsLast());
  const last = await grants
    .limit(1)
    .offset(MOST_LINKS - 1)
    .executeTakeFirst();
  if (!last) return;
  if (access !== "private") {
    throw new BerthError("conflict", `machine "${machine.name}" already has ${MOST_LINKS} ${access} links`, {
      hint: `berth url ${machine.name} PORT --revoke`,
    });
  }
  await db.deleteFrom("previewGrants").where("id", "=", last.id).execute();
}

export async function createPreviewLink(
  core: Core,
  caller: Caller,
  reference: string,
  { port, expires, public: isPublic }: CreatePreviewLink & { port: number },
): Promise<PreviewLink> {
  const machine = await findMachine(core, caller, reference, "operate");
  if (isPublic && expires !== undefined) {
    throw new BerthError("invalid_argument", "a public preview does not expire", {
      hint: "give expires for a share link, or public, but not both",
      field: "expires",
    });
  }
  const access = isPublic ? "public" : expires === undefined ? "private" : "shared";
  const name = { machineId: machine.id, port };
  const secret = isPublic ? undefined : newSecret();
  const expiresAt = isPublic ? null : expiryOf(expires ?? PRIVATE_LINK_SECONDS);
  const keyId = access === "private" ? caller.keyId : null;

  await core.db.transaction().execute(async (db) => {
    await makeRoom(db, await reload(db, machine), access);
    await db
      .insertInto("previewGrants")
      .values({ id: grantId(name, access, secret), ...name, access, keyId, expiresAt })
      .onConflict((conflict) => conflict.column("id").doNothing())
      .execute();
    const data = { port, access, expiresAt: timeOf(expiresAt) };
    await record(db, caller, { kind: "preview.opened", machineId: machine.id, data });
  });
  await core.store.flush();

  const origin = originOf(core.settings, access === "shared" ? { ...name, shareSecret: secret } : name);
  const url = access === "private" ? `${origin}/?${LINK_PARAMETER}=${secret}` : `${origin}/`;
  return { url, port, access, expiresAt: timeOf(expiresAt) };
}

export async function listPreviews(core: Core, caller: Caller, reference: string): Promise<Page<Preview>> {
  const machine = await findMachine(core, caller, reference, "read");
  const rows = await standingGrants(core.db, machine.id).select(["port", "access"]).orderBy("port").execute();
  const items = [...Map.groupBy(rows, (row) => row.port)].map(([port, grants]) => {
    const count = (access: PreviewAccess): number => grants.filter((grant) => grant.access === access).length;
    const url = `${originOf(core.settings, { machineId: machine.id, port })}/`;
    return { port, url, public: count("public") > 0, privateLinks: count("private"), shareLinks: count("shared") };
  });
  return { items, nextCursor: null };
}

export async function revokePreview(core: Core, caller: Caller, reference: string, port: number): Promise<void> {
  const machine = await findMachine(core, caller, reference, "operate");
  await core.db.transaction().execute(async (db) => {
    await db.deleteFrom("previewGrants").where("machineId", "=", machine.id).where("port", "=", port).execute();
    await record(db, caller, { kind: "preview.revoked", machineId: machine.id, data: { port } });
  });
  await core.store.flush();
  await withdrawLapsedPasses(core);
}

export async function forgetExpiredLinks(core: Core): Promise<void> {
  await core.db.deleteFrom("previewGrants").where("expiresAt", "<=", Date.now()).execute();
}
