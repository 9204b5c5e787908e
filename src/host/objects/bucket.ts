// The objects under one s3:// address. This module brings the AWS SDK, so whoever may not need it imports it lazily.
import { setTimeout as sleep } from "node:timers/promises";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
  S3ServiceException,
} from "@aws-sdk/client-s3";
import { BerthError } from "../../contract/errors.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { type S3Settings, splitAddress } from "./settings.ts";

const REQUEST_MS = 120_000;
/** A request on which no byte has moved for this long is given up. */
const SILENCE_MS = 20_000;
/** An outage is waited out for about as long as the work has taken so far, so that a short one does not undo a long job. */
const PATIENCE_MS = { least: 1500, most: 600_000 };
const SETTINGS_HINT = "check `s3` in the host's config.yaml, or its BERTH_S3_ variables: see docs/object-storage.md";

export interface Bucket extends Disposable {
  address: string;
  /** Undefined if it is not there. It may be shorter than `range` asks. */
  get(name: string, range?: { start: number; end: number }): Promise<Buffer | undefined>;
  put(name: string, bytes: Buffer): Promise<void>;
  /** The size of each object under a path that ends in a slash, by the rest of its name. */
  list(path: string): Promise<Map<string, number>>;
  remove(name: string): Promise<void>;
}

const statusOf = (error: unknown): number | undefined =>
  error instanceof S3ServiceException ? error.$metadata.httpStatusCode : undefined;

function isRefusal(error: unknown): error is S3ServiceException {
  const status = statusOf(error) ?? 500;
  return status < 500 && ![408, 429].includes(status) && (error as Error).name !== "RequestTimeout";
}

function explain(address: string, cause: unknown): BerthError {
  if (isRefusal(cause)) {
    const hint = cause.name === "NoSuchBucket" ? "create the bucket, or correct the address" : SETTINGS_HINT;
    return new BerthError("permission_denied", `the object store refuses ${address}: ${cause.name}`, { hint, cause });
  }
  const { name, code } = cause as NodeJS.ErrnoException;
  const why = code ?? (name === "TimeoutError" || name === "AbortError" ? "timed out" : messageOf(cause));
  return new BerthError("unavailable", `the object store at ${address} does not answer: ${why}`, {
    hint: `nothing is lost; try again when it is back, or ${SETTINGS_HINT}`,
    cause,
  });
}

export function openBucket(settings: S3Settings, address: string, silenceMs = SILENCE_MS): Bucket {
  const { endpoint, region, accessKeyId, secretAccessKey } = settings;
  // Left to itself, the SDK would look for credentials at the cloud's metadata address.
  if (!accessKeyId || !secretAccessKey)
    throw new BerthError("permission_denied", `this host has no credentials for ${address}`, { hint: SETTINGS_HINT });
  const { bucket: Bucket, prefix } = splitAddress(address);
  const client = new S3Client({
    ...(endpoint && { endpoint, forcePathStyle: true }),
    region,
    credentials: { accessKeyId, secretAccessKey },
    defaultsMode: "standard",
    ignoreConfiguredEndpointUrls: true,
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    maxAttempts: 1,
    requestHandler: { connectionTimeout: 10_000, socketTimeout: silenceMs },
  });
  const [openedAt, closed] = [performance.now(), new AbortController()];

  /** A try includes the reading of its answer, which the SDK's own retries and time limits leave out. */
  async function persist<T>(attempt: (options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T> {
    const began = performance.now();
    const patience = Math.min(Math.max(began - openedAt, PATIENCE_MS.least), PATIENCE_MS.most);
    for (let pause = 100; ; pause = Math.min(2 * pause, 5000)) {
      try {
        return await attempt({ abortSignal: AbortSignal.any([closed.signal, AbortSignal.timeout(REQUEST_MS)]) });
      } catch (error) {
        if (isRefusal(error) || closed.signal.aborted || performance.now() - began > patience)
          throw explain(address, error);
      }
      await sleep(pause);
    }
  }

  return {
    address,
    get: (name, range) =>
      persist(async (options) => {
        const Range = range && `bytes=${range.start}-${range.end - 1}`;
        try {
          const { Body } = await client.send(new GetObjectCommand({ Bucket, Key: prefix + name, Range }), options);
          const bytes = (await Body?.transformToByteArray()) ?? new Uint8Array();
          return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
        } catch (error) {
          if (isRefusal(error) && error.name === "NoSuchKey") return undefined;
          if (statusOf(error) === 416) return Buffer.alloc(0);
          throw error;
        }
      }),
    async put(name, Body) {
      await persist((options) => client.send(new PutObjectCommand({ Bucket, Key: prefix + name, Body }), options));
    },
    async list(path) {
      const [sizes, Prefix] = [new Map<string, number>(), prefix + path];
      let ContinuationToken: string | undefined;
      do {
        const command = new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken });
        const page = await persist((options) => client.send(command, options));
        for (const { Key = "", Size = 0 } of page.Contents ?? [])
          if (!Key.endsWith("/")) sizes.set(Key.slice(Prefix.length), Size);
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken);
      return sizes;
    },
    async remove(name) {
      await persist((options) => client.send(new DeleteObjectCommand({ Bucket, Key: prefix + name }), options));
    },
    [Symbol.dispose]() {
      closed.abort();
      client.destroy();
    },
  };
}
