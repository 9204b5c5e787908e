// Where object storage is, and how it is used. docs/object-storage.md describes each setting.
import { z } from "zod";
import { duration } from "../../contract/api/values.ts";
import { parseInput } from "../../contract/parse.ts";

const ADDRESS = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:\/(?!\.\.?(?:\/|$))[\w.=-]+)*)$/;

/** It comes out with no slash at its end. */
export const S3Address = z
  .string()
  .transform((text) => text.replace(/\/$/, ""))
  .refine((text) => ADDRESS.test(text), "must be s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits and . _ - =");

export function splitAddress(address: string): { bucket: string; prefix: string } {
  const [, bucket, path = ""] = ADDRESS.exec(address) ?? [];
  if (!bucket) throw new Error(`${address} is not an S3 address`);
  return { bucket, prefix: `${path}/`.slice(1) };
}

const Endpoint = z.string().refine((text) => {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search;
}, "must be a URL such as https://s3.example.com, with no credentials in it");
const Word = z.string().regex(/^[!-~]+$/, "must be one word, with no spaces");

export const S3Settings = z.strictObject({
  endpoint: Endpoint.optional(),
  region: z
    .string()
    .regex(/^[A-Za-z0-9-]+$/, "must be a region such as eu-west-1")
    .default("us-east-1"),
  accessKeyId: Word.optional(),
  secretAccessKey: Word.optional(),
});
export type S3Settings = z.output<typeof S3Settings>;

export const ObjectSettings = z.strictObject({
  url: S3Address.optional(),
  dropAfter: duration(1).optional(),
  keepRemoved: duration(1).default(7 * 86_400),
  uploadsAtOnce: z.int().min(1).max(1000).default(2),
});

const Variables = z.object({
  BERTH_OBJECTS_URL: S3Address.optional(),
  BERTH_S3_ENDPOINT: Endpoint.optional(),
  BERTH_S3_REGION: S3Settings.shape.region.unwrap().optional(),
  BERTH_S3_ACCESS_KEY_ID: Word.optional(),
  BERTH_S3_SECRET_ACCESS_KEY: Word.optional(),
});

/** Variables take precedence over the file, one setting at a time. */
export function withObjectVariables<Config extends { s3: S3Settings; objects: z.output<typeof ObjectSettings> }>(
  { s3, objects, ...rest }: Config,
  env: NodeJS.ProcessEnv,
) {
  const set = Object.fromEntries(Object.entries(env).filter(([, value]) => value));
  const given = parseInput(Variables, set, { subject: "the environment", hint: "docs/object-storage.md has examples" });
  return {
    ...rest,
    objects: { ...objects, url: given.BERTH_OBJECTS_URL ?? objects.url },
    s3: {
      endpoint: given.BERTH_S3_ENDPOINT ?? s3.endpoint,
      region: given.BERTH_S3_REGION ?? s3.region,
      accessKeyId: given.BERTH_S3_ACCESS_KEY_ID ?? s3.accessKeyId,
      secretAccessKey: given.BERTH_S3_SECRET_ACCESS_KEY ?? s3.secretAccessKey,
    },
  };
}
