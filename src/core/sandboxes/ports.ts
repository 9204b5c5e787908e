// `getHost(port)` is a preview's host. These are the two ways in that only a sandbox has.
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { issuePass, type Pass } from "../ports/pass.ts";
import { originOf, type PreviewName } from "../previews/addresses.ts";
import { sandboxesIn } from "./rows.ts";
import { holderOfToken } from "./tokens.ts";

/** What a client puts after `PORT-ID.`, with the port that previews are served on. */
export function sandboxDomain(core: Core): string {
  return new URL(originOf(core.settings, { port: 1, machineId: "m" })).host.replace(/^[^.]*\./, "");
}

export async function passToSandbox(
  core: Core,
  { machineId, port }: PreviewName,
  trafficToken: string | undefined,
): Promise<Pass | undefined> {
  const row = await sandboxesIn(core.db).where("id", "=", machineId).executeTakeFirst();
  if (!row) return undefined;
  if (row.publicPorts)
    return issuePass(core, { ...system(row.projectId), actor: "preview:public" }, row, { kind: "preview", port });
  const caller = trafficToken ? await holderOfToken(core, "traffic", trafficToken) : undefined;
  if (caller?.sandboxId !== machineId || caller.scope === "read") return undefined;
  return issuePass(core, caller, row, { kind: "preview", port, keyId: caller.keyId });
}
