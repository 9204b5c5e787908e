// What a remote host may say of its volumes.
import { z } from "zod";

const text = z.string().max(4096);
const origin = { machineId: text, projectId: text, source: text };

export const Commit = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/);

export const BucketCaches = z.array(
  z.object({
    ...origin,
    id: text,
    location: text,
    secret: text,
    keyStamp: text.nullable(),
    mounted: z.boolean(),
    bytes: z.int(),
  }),
);

export const BucketNews = z.array(
  z.object({ ...origin, kind: z.enum(["remounted", "unsent", "sent"]), cacheId: text, reason: text }),
);

export const StoredVolumes = z.object({
  volumes: z.array(z.object({ id: text, bytes: z.int() })),
  buckets: BucketCaches,
  repositories: z.array(
    z.object({ projectId: text, url: text, commits: z.array(Commit), bytes: z.int(), changedAt: z.number() }),
  ),
});
