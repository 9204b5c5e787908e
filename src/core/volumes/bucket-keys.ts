// A bucket is where its secret is bound, and nowhere else: a mount names no address, so it cannot lead a key astray.
import { BerthError } from "../../contract/errors.ts";
import { type Bucket, mountOf } from "../../contract/mounts.ts";
import { parseRule } from "../../contract/network/rule.ts";
import type { BucketKey, BucketSource } from "../../host/interface/volumes.ts";
import { fromJson } from "../../store/json.ts";
import type { Core } from "../core.ts";
import { lookUpSecret, noSuchSecret } from "../vault/rows.ts";
import { openValues, type SecretRow } from "../vault/values.ts";

export const locationOf = ({ bucket, prefix }: Bucket): string => (prefix ? `${bucket}/${prefix}` : bucket);
const stampOf = (secret: SecretRow): string => `${secret.id} ${secret.updatedAt}`;

/** `HOST[:PORT]`, by the first of a secret's rules that covers all of the mount. One with no path counts if the secret was named. */
export function serverFor(rules: string[], bucket: Bucket): string | undefined {
  for (const text of rules) {
    const rule = parseRule(text);
    if (rule.kind !== "rule" || rule.method !== undefined || rule.port === "*") continue;
    const [server = ""] = rule.text.split("/");
    const isOneHost =
      typeof rule.host === "string" ? !rule.host.includes("*") : rule.text === server + (rule.path ?? "");
    const stem = `${(rule.path ?? "").replace(/\/\*?$/, "")}/`;
    if (isOneHost && `/${locationOf(bucket)}/`.startsWith(stem) && (stem !== "/" || bucket.secret)) return server;
  }
  return undefined;
}

const howToSet = ({ bucket }: Bucket, name: string): string =>
  `printf %s "$ACCESS_KEY_ID:$SECRET_ACCESS_KEY" | berth secret set ${name} --host S3_HOST/${bucket}`;

export async function findBucketSecret(core: Core, projectId: string, bucket: Bucket): Promise<SecretRow> {
  if (bucket.secret !== undefined) {
    const named = await lookUpSecret(core.db, projectId, bucket.secret);
    if (named) return named;
    throw noSuchSecret(bucket.secret);
  }
  const all = await core.db
    .selectFrom("secrets")
    .selectAll()
    .where("projectId", "=", projectId)
    .orderBy("seq")
    .execute();
  const [found, rival] = all.filter((secret) => serverFor(fromJson(secret.hosts), bucket));
  if (found && !rival) return found;
  const where = `s3://${locationOf(bucket)}`;
  if (found && rival) {
    throw new BerthError("conflict", `the secrets ${found.name} and ${rival.name} are both bound to ${where}`, {
      hint: `say which: ${where}?secret=${found.name}`,
      field: "mounts",
    });
  }
  throw new BerthError("not_found", `no secret of this project is bound to ${where}`, {
    hint: howToSet(bucket, "NAME"),
    field: "mounts",
  });
}

/** The key, or why there is none. */
export async function openBucketKey(core: Core, secret: SecretRow, bucket: Bucket): Promise<BucketKey | BerthError> {
  const refuse = (what: string): BerthError =>
    new BerthError("conflict", `secret ${secret.name} ${what}`, {
      hint: howToSet(bucket, secret.name),
      field: "mounts",
    });
  const server = serverFor(fromJson(secret.hosts), bucket);
  if (!server) return refuse(`is not bound to one host for all of s3://${locationOf(bucket)}`);
  const [opened] = await openValues(core, [secret]);
  if (opened?.problem) return opened.problem;
  // Without the characters that mean something in rclone's configuration.
  const parts = /^([^\s:`"%]+):([^\s:`"%]+)(?::([^\s:`"%]+))?$/.exec(opened?.value ?? "");
  const [, accessKeyId, secretAccessKey, sessionToken] = parts ?? [];
  if (!accessKeyId || !secretAccessKey) return refuse("must be ACCESS_KEY_ID:SECRET_ACCESS_KEY[:SESSION_TOKEN]");
  const regionInName = /^s3[.-](?:dualstack\.)?([a-z]+(?:-[a-z]+)+-\d+)\./.exec(server)?.[1];
  return {
    stamp: stampOf(secret),
    endpoint: `${bucket.scheme}://${server}`,
    region: bucket.region ?? regionInName ?? "us-east-1",
    accessKeyId,
    secretAccessKey,
    sessionToken,
    policy: { machineName: "mount", mode: "allowlist", allow: [server], deny: [], secrets: [] },
  };
}

/** For a bucket that is mounted already. Null if its secret is gone, or no longer fits. */
export async function presentKeyOf(core: Core, mounted: Omit<BucketSource, "location">): Promise<BucketKey | null> {
  const secret = await lookUpSecret(core.db, mounted.projectId, mounted.secret);
  const key = secret && (await openBucketKey(core, secret, bucketIn(mounted.source)));
  return key && !(key instanceof BerthError) ? key : null;
}

export function bucketIn(source: string): Bucket {
  const mount = mountOf(`${source}:/mnt`);
  if (mount.kind === "bucket") return mount;
  throw new TypeError("that is not a bucket");
}
