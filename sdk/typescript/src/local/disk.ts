import { createReadStream } from "node:fs";
import { type FileHandle, lstat, open, rename, rm, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { BerthError } from "../errors.ts";
import type { ByteStream } from "../types/values.ts";

const READ_BYTES = 256 * 1024;

/** Turns a failure of this computer's file system into a BerthError, and leaves any other error as it is. */
export function localError(error: unknown, action: string): unknown {
  if (!(error instanceof Error && "syscall" in error)) return error;
  const why = /^E\w+: ([^,]+)/.exec(error.message)?.[1] ?? error.message;
  return new BerthError("local_file", `cannot ${action}: ${why}`, {
    hint: "check that path on this computer",
    cause: error,
  });
}

export async function locally<Value>(action: string, work: () => Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    throw localError(error, action);
  }
}

/** A file is opened again for each try. A pipe can be read only once. */
export async function sourceAt(path: string): Promise<ByteStream | (() => ByteStream)> {
  const found = await locally(`read ${path}`, () => stat(path));
  return found.isFile() ? () => readLocal(path) : readLocal(path);
}

async function* readLocal(path: string): ByteStream {
  try {
    yield* createReadStream(path, { highWaterMark: READ_BYTES });
  } catch (error) {
    throw localError(error, `read ${path}`);
  }
}

/** A name beside `path` for what will replace it once it is whole. */
export function draftFor(path: string): string {
  return join(dirname(path), `.berth-${crypto.randomUUID()}.part`);
}

/**
 * Replaces `path` with what `fill` writes, once that is whole. A link there is replaced, not followed.
 * `fill` may call `write` more than once, and each call starts over.
 */
export function saveLocal(
  path: string,
  attributes: { mode: number; modifiedAt?: Date },
  fill: (write: (content: ByteStream) => Promise<void>) => Promise<void>,
): Promise<void> {
  return locally(`write ${path}`, async () => {
    if (await isDevice(path)) return withFile(path, "w", (file) => fill((content) => pour(content, file)));
    const draft = draftFor(path);
    try {
      await withFile(draft, "wx", async (file) => {
        await fill(async (content) => {
          await file.truncate(0);
          await pour(content, file, 0);
        });
        await file.chmod(attributes.mode);
        if (attributes.modifiedAt) await file.utimes(new Date(), attributes.modifiedAt);
        await file.sync();
      });
      await rename(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
  });
}

/** Such as /dev/null, /dev/stdout or a named pipe, which must be written to and never replaced. */
async function isDevice(path: string): Promise<boolean> {
  if (/^\/(dev\/(stdout|stderr|fd\/\d+)|proc\/self\/fd\/\d+)$/.test(resolve(path))) return true;
  const [found] = await Promise.allSettled([lstat(path)]);
  return found.status === "fulfilled" && !found.value.isFile() && !found.value.isSymbolicLink();
}

async function withFile(path: string, flags: string, use: (file: FileHandle) => Promise<void>): Promise<void> {
  const file = await open(path, flags, 0o600);
  try {
    await use(file);
  } finally {
    await file.close();
  }
}

async function pour(content: ByteStream, file: FileHandle, start?: number): Promise<void> {
  let position = start;
  for await (const chunk of content) {
    for (let done = 0; done < chunk.length; ) {
      const { bytesWritten } = await file.write(chunk, done, chunk.length - done, position);
      done += bytesWritten;
      if (position !== undefined) position += bytesWritten;
    }
  }
}
