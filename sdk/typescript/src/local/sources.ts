// The local files that a recipe names. Each goes by its digest, and its bytes are sent only if the server asks.
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { realpath, stat } from "node:fs/promises";
import { basename, isAbsolute, posix, relative, resolve, sep } from "node:path";
import { BerthError } from "../errors.ts";
import type { BuildOptions, RecipeFile } from "../types/environments.ts";
import type { ByteStream } from "../types/values.ts";
import { locally } from "./disk.ts";
import { packTree } from "./pack.ts";

export interface Source {
  /** As the API takes it. */
  described: Omit<RecipeFile, "source" | "exclude"> & { upload: { kind: "file" | "tar"; digest: string } };
  open: () => ByteStream;
}

/** Times differ from one checkout to the next, so all files get this one. Zip files cannot hold a time before 1980. */
const FIXED_TIME = new Date("2000-01-01T00:00:00Z");

/** Whether a path, which is relative and has forward slashes, is one that `patterns` leave out. */
export function excluder(patterns: string[]): (path: string) => boolean {
  const expressions = patterns.map((pattern) => {
    const bare = pattern.replace(/\/+$/, "");
    const body = bare
      .replace(/^\.?\//, "")
      .replace(/[.+?^${}()|[\]\\]/g, "\\$&")
      .replace(/\*\*\/|\*+/g, (stars) => (stars === "*" ? "[^/]*" : stars === "**/" ? "(.*/)?" : ".*"));
    return new RegExp(`${bare.includes("/") ? "^" : "(^|/)"}${body}$`, "s");
  });
  return (path) => expressions.some((expression) => expression.test(path));
}

const leadsOut = (path: string): boolean => isAbsolute(path) || path.split(sep)[0] === "..";

export async function readSource(
  { source, exclude = [], ...file }: RecipeFile & { source: string },
  { directory = ".", within, signal }: BuildOptions,
): Promise<Source> {
  const given = resolve(directory, source);
  return locally(`read ${source}`, async () => {
    const real = await realpath(given);
    if (within !== undefined && leadsOut(relative(await realpath(within), real))) {
      throw new BerthError("local_file", `${source} is outside ${resolve(within)}`, {
        hint: "move it in there; or, if you trust the recipe, widen that with --within DIRECTORY",
      });
    }
    const found = await stat(real);
    const isTree = found.isDirectory();
    if (isTree ? file.mode !== undefined : !found.isFile()) {
      const problem = isTree ? "is a directory, whose files keep their own modes" : "is neither a file nor a directory";
      throw new BerthError("local_file", `${source} ${problem}`, {
        hint: isTree ? "leave out mode" : "name another source",
      });
    }
    const open = () =>
      isTree ? packTree(real, { time: FIXED_TIME, skips: excluder(exclude) }) : createReadStream(real);
    const digest = createHash("sha256");
    for await (const piece of open()) {
      signal?.throwIfAborted();
      digest.update(piece);
    }

    const below = relative(directory, given);
    const { path = leadsOut(below) ? basename(given) : below.split(sep).join("/") || "." } = file;
    const described = {
      ...file,
      path: !isTree && /(^|\/)\.?$/.test(path) ? posix.join(path, basename(given)) : path,
      mode: isTree ? undefined : (file.mode ?? (found.mode & 0o777).toString(8).padStart(3, "0")),
      upload: { kind: isTree ? ("tar" as const) : ("file" as const), digest: digest.digest("hex") },
    };
    return { described, open };
  });
}
