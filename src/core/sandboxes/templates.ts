// What E2B calls a template is a snapshot, an environment or an image here.
import { type CreateMachine } from "../../contract/api/machines.ts";
import { BerthError, unlessGone } from "../../contract/errors.ts";
import type { NetworkMode } from "../../contract/network/policy.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { lookUpEnvironment } from "../environments/rows.ts";
import { findSnapshot } from "../snapshots/rows.ts";
import { snapshotsCalled, withoutTag } from "./snapshots.ts";

const DEFAULT_TEMPLATE = "base";

export interface Template {
  source: Pick<CreateMachine, "from" | "environment" | "image">;
  /** An environment that limits its machines' network limits its sandboxes' too. */
  ceiling: NetworkMode;
}

export async function findTemplate(core: Core, caller: Caller, reference: string): Promise<Template> {
  const name = withoutTag(reference);
  const snapshot =
    (await snapshotsCalled(core, caller, name).limit(1).executeTakeFirst()) ??
    (await unlessGone(findSnapshot(core, caller, name)));
  if (snapshot) return { source: { from: snapshot.id }, ceiling: "open" };

  const environment = await lookUpEnvironment(core.db, caller.projectId, name);
  if (environment) {
    const { net, allow, deny, secrets } = fromJson(environment.settings);
    const hasRules = [allow, deny, secrets].some((list) => list?.length);
    return { source: { environment: environment.name }, ceiling: net ?? (hasRules ? "allowlist" : "open") };
  }

  for (const image of new Set([reference, name]))
    if (await core.host.images.find(image)) return { source: { image }, ceiling: "open" };
  if (name === DEFAULT_TEMPLATE) return { source: {}, ceiling: "open" };
  throw new BerthError("not_found", `there is no template ${JSON.stringify(reference)}`, {
    hint: "name a snapshot, an environment or an image; `berth env build` and `berth image pull` make the last two",
  });
}
