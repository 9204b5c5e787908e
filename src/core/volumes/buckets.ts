// The caches of buckets, which outlast their machines for as long as they hold unsent writes.
import { BerthError, hasCode } from "../../contract/errors.ts";
import type { Bucket } from "../../contract/mounts.ts";
import type { BucketKey, BucketNews } from "../../host/interface/volumes.ts";
import { mapLimited } from "../../lib/turns.ts";
import { type Caller, system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { record } from "../timeline/record.ts";
import { locationOf, presentKeyOf } from "./bucket-keys.ts";

/** Throws unless the key can list the bucket. */
export async function checkBucket(core: Core, bucket: Bucket, key: BucketKey): Promise<void> {
  try {
    await core.host.volumes.checkBucket(locationOf(bucket), key);
  } catch (cause) {
    if (!hasCode(cause, "conflict")) throw cause;
    // rclone drops the gateway's words, so it is asked for them.
    const { hostname, port, host: authority } = new URL(key.endpoint);
    const [host, tls] = [hostname.replace(/^\[|\]$/g, ""), bucket.scheme === "https"];
    const { result, reason } = await core.host.network.notify(key.policy, {
      host,
      port: Number(port || (tls ? 443 : 80)),
      tlsName: tls ? host : null,
      authority,
      version: 1,
      method: "HEAD",
      target: `/${bucket.bucket}`,
      headers: [],
      body: "",
      trailers: [],
      secrets: [],
    });
    if (result !== "unsent") throw cause;
    throw new BerthError("conflict", `cannot reach ${key.endpoint} for s3://${locationOf(bucket)}: ${reason}`, {
      hint: "check the secret's host, and ?scheme= in the mount; a private address needs --allow-private on the machine's host",
      field: "mounts",
      cause,
    });
  }
}

/** Gives each cache the key that its secret holds now. With `only`, just those that use that secret. */
export async function syncBucketKeys(core: Core, only?: { projectId: string; secret: string }): Promise<void> {
  const caches = (await core.host.volumes.listBuckets()).filter(
    ({ projectId, secret }) => !only || (only.projectId === projectId && only.secret === secret),
  );
  await mapLimited(caches, 16, async (cache) => {
    if (((await presentKeyOf(core, cache))?.stamp ?? "") === cache.keyStamp) return;
    // Read again in its turn, so that an older key never arrives last.
    await core.turns.take(`bucket:${cache.id}`, async () =>
      core.host.volumes.setBucketKey(cache.id, await presentKeyOf(core, cache)),
    );
  });
}

function summaryOf({ kind, source, cacheId, reason }: BucketNews): string {
  if (kind === "remounted")
    return `${source} was mounted again, as ${reason}; files that were open must be opened again`;
  if (kind === "sent") return `the last writes to ${source} have been sent`;
  return `writes to ${source} wait on the host, in cache ${cacheId}, and are sent when they can be${reason && `: ${reason}`}`;
}

export async function tendBuckets(core: Core): Promise<void> {
  for (const news of await core.host.volumes.takeNews()) {
    const { kind, machineId, projectId, ...data } = news;
    // A host is believed only about a machine of that project.
    const chain = await core.db.selectFrom("chains").select("projectId").where("id", "=", machineId).executeTakeFirst();
    if (chain?.projectId !== projectId) continue;
    await record(core.db, system(projectId), { kind: `mount.${kind}`, machineId, data, summary: summaryOf(news) });
  }
  await syncBucketKeys(core);
}

/** False if `reference` names no cache of the caller's project. */
export async function discardUnsent(core: Core, caller: Caller, reference: string): Promise<boolean> {
  if (!reference.startsWith("b-")) return false;
  const caches = await core.host.volumes.listBuckets();
  const cache = caches.find(
    ({ id, projectId, mounted }) => id === reference && projectId === caller.projectId && !mounted,
  );
  if (!cache) return false;
  await core.host.volumes.discardBucket(cache.id);
  const data = { source: cache.source, cacheId: cache.id };
  await record(core.db, caller, { kind: "mount.discarded", machineId: cache.machineId, data });
  return true;
}

export async function refuseWhileUnsent(core: Core, project: { id: string; name: string }): Promise<void> {
  const cache = (await core.host.volumes.listBuckets()).find((each) => each.projectId === project.id && !each.mounted);
  if (!cache) return;
  throw new BerthError("in_use", `project "${project.name}" has writes to ${cache.source} that are not yet sent`, {
    hint: `wait for the bucket, or give them up: berth --project ${project.name} volume rm ${cache.id}`,
  });
}
