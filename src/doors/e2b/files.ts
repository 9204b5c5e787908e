// filesystem.Filesystem, but for its watches.
import { z } from "zod";
import type { FileInfo } from "../../contract/api/files.ts";
import { BerthError } from "../../contract/errors.ts";
import { LIMITS } from "../../contract/limits.ts";
import { MiB } from "../../contract/units.ts";
import { type Call, type Method, unary } from "./connect.ts";
import { entriesOf, entryOf, Path, PathText, unlessMissing } from "./entries.ts";

/** A listing is one message, and its size is the guest's to choose. */
const LISTING_BYTES = 24 * MiB;

const At = z.object({ path: Path });

/** Each directory is followed by what it holds. Links are not followed. */
async function listTree({ files, user, signal }: Call, root: string, depth: number): Promise<object[]> {
  const entries: object[] = [];
  let room = LISTING_BYTES;
  async function take(page: FileInfo[], levels: number): Promise<void> {
    const described = await entriesOf(files, page);
    room -= JSON.stringify(described).length;
    if (room < 0) {
      throw new BerthError("too_large", `${JSON.stringify(root)} holds too many files to list at once`, {
        hint: "list a part of it, or with less depth",
      });
    }
    for (const [index, info] of page.entries()) {
      entries.push(described[index] ?? {});
      if (levels > 1 && info.type === "directory") await unlessMissing(walk(info.path, levels - 1));
    }
  }
  async function walk(path: string, levels: number): Promise<void> {
    for (let cursor: string | undefined | null; cursor !== null; signal.throwIfAborted()) {
      const page = await files.list({ path, user, cursor, limit: LIMITS.pageItems });
      await take(page.items, levels);
      cursor = page.nextCursor;
    }
  }
  await walk(root, depth);
  return entries;
}

export const fileMethods: Record<string, Method> = {
  Stat: unary(At, async ({ files, user }, { path }) => entryOf(files, await files.stat({ path, user, follow: false }))),

  ListDir: unary(At.extend({ depth: z.int().min(0).default(1) }), async (call, { path, depth }) => ({
    entries: await listTree(call, path, depth),
  })),

  MakeDir: unary(At, async ({ files, user }, { path }) => {
    const existing = await unlessMissing(files.stat({ path, user, follow: true }));
    if (!existing) return entryOf(files, await files.makeDirectory({ path, user }));
    const code = existing.type === "directory" ? "already_exists" : "invalid_argument";
    throw new BerthError(code, `there is already a ${existing.type} ${JSON.stringify(existing.path)}`, {
      hint: "choose another path",
    });
  }),

  Move: unary(z.object({ source: Path, destination: Path }), async ({ files, user }, { source, destination }) =>
    entryOf(files, await files.move({ from: source, to: destination, user })),
  ),

  // A path that was left empty by mistake must not take the home with it.
  Remove: unary(z.object({ path: z.string().min(1).pipe(PathText) }), async ({ files, user }, { path }) => {
    await unlessMissing(files.remove({ path, user, recursive: true }));
    return {};
  }),
};
