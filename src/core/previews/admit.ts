import { BerthError, hasCode } from "../../contract/errors.ts";
import { authenticate } from "../access/authenticate.ts";
import { type Caller, system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, liveMachines } from "../machines/rows.ts";
import { issuePass, type Pass } from "../ports/pass.ts";
import { passToSandbox } from "../sandboxes/ports.ts";
import type { PreviewName } from "./addresses.ts";
import { grantId, standingGrants } from "./links.ts";

export interface PreviewCredentials {
  apiKey?: string | undefined;
  project?: string | undefined;
  /** The secret of a private link, from the address. */
  linkSecret?: string | undefined;
  /** The same from cookies. Another page may have planted some beside the real one. */
  cookieSecrets: string[];
  /** As E2B's clients send it. */
  trafficToken?: string | undefined;
}

export interface Admission {
  pass: Pass;
  /** If `linkSecret` is good: until when. */
  linkExpiresAt?: number | undefined;
}

/** One answer for a preview that is private, another project's, expired or not there at all. */
export function previewRefused(): BerthError {
  return new BerthError("unauthenticated", "this preview is private, its link has ended, or it does not exist", {
    hint: "its owner gets a link with `berth url MACHINE PORT`, and shares one with --expires",
  });
}

async function byKey(core: Core, { machineId, port }: PreviewName, credentials: PreviewCredentials): Promise<Pass> {
  try {
    const caller = await authenticate(core, { apiKey: credentials.apiKey, project: credentials.project });
    const machine = await findMachine(core, caller, machineId, "operate");
    return issuePass(core, caller, machine, { kind: "preview", port, keyId: caller.keyId });
  } catch (error) {
    throw hasCode(error, "unauthenticated", "forbidden", "not_found") ? previewRefused() : error;
  }
}

/** Decides from the database alone, so that a request that is refused has woken nothing. */
export async function admitToPreview(
  core: Core,
  name: PreviewName,
  credentials: PreviewCredentials,
): Promise<Admission> {
  const { linkSecret, cookieSecrets } = credentials;
  const link = linkSecret === undefined ? [] : [grantId(name, "private", linkSecret)];
  // A share link's address lives and dies with that link, whatever else is shown.
  const candidates = name.shareSecret
    ? [grantId(name, "shared", name.shareSecret)]
    : [...link, ...cookieSecrets.map((secret) => grantId(name, "private", secret)), grantId(name, "public")];
  const grants = await standingGrants(core.db, name.machineId).selectAll().where("id", "in", candidates).execute();
  const grant = grants.find(({ access }) => access === "public") ?? grants[0];
  if (!grant && !name.shareSecret)
    return {
      pass: (await passToSandbox(core, name, credentials.trafficToken)) ?? (await byKey(core, name, credentials)),
    };

  const machine = grant && (await liveMachines(core.db).where("id", "=", name.machineId).executeTakeFirst());
  if (!grant || !machine) throw previewRefused();
  const visitor: Caller = { ...system(machine.projectId), actor: `preview:${grant.access}` };
  return {
    pass: issuePass(core, visitor, machine, { kind: "preview", port: name.port, grantId: grant.id }),
    linkExpiresAt: grants.find(({ id }) => link.includes(id))?.expiresAt ?? undefined,
  };
}
