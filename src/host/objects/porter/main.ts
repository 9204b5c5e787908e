// The porter does one job between the pool and object storage. As a process of its own, it keeps hashing, compression
// and the AWS SDK out of the server. Its job comes on its input, since that holds credentials.
import { join } from "node:path";
import { buffer, json } from "node:stream/consumers";
import { BerthError } from "../../../contract/errors.ts";
import { mapLimited } from "../../../lib/turns.ts";
import { createWalker, refuse } from "../../diff/walker/run.ts";
import { openBucket } from "../bucket.ts";
import type { S3Settings } from "../settings.ts";
import type { PorterJob } from "./jobs.ts";
import { hasContent, readUpload } from "./read.ts";
import { writeUpload } from "./write.ts";

const walker = createWalker(join(import.meta.dirname, "walker.js"));

async function perform(s3: S3Settings, job: PorterJob): Promise<unknown> {
  if (job.job === "remove") {
    for (const { folder, id, keep } of job.uploads) {
      using bucket = openBucket(s3, `${folder}/${id}`);
      const unwanted = new Set((await bucket.list("")).keys()).difference(new Set(keep));
      await mapLimited([...unwanted], 8, (name) => bucket.remove(name));
    }
    return null;
  }
  using bucket = openBucket(s3, job.job === "upload" ? job.folder : job.upload.folder);
  if (job.job === "upload") return await writeUpload(bucket, job, walker({ job: "pack", ...job.tree }));
  if (job.job === "compare")
    return (await hasContent(bucket, job.upload, walker({ job: "pack", ...job.tree }))) ? "same" : "different";
  const input = readUpload(bucket, job.upload);
  if (job.job === "verify") for await (const _chunk of input);
  else
    await buffer(walker({ job: "unpack", ...job.tree, like: job.like, maxBytes: Number.MAX_SAFE_INTEGER }, { input }));
  return null;
}

// Nobody would take the result. The walker ends when its pipes close.
const parent = process.ppid;
setInterval(() => process.ppid === parent || process.exit(1), 500).unref();

try {
  const { s3, job } = (await json(process.stdin)) as { s3: S3Settings; job: PorterJob };
  process.stdout.write(JSON.stringify(await perform(s3, job)));
} catch (error) {
  if (!(error instanceof BerthError)) throw error;
  refuse(error);
}
