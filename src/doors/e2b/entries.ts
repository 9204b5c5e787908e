// Paths and files, as E2B's clients write and read them.
import type { FileInfo } from "../../contract/api/files.ts";
import { text } from "../../contract/api/values.ts";
import { hasCode } from "../../contract/errors.ts";
import { DETAILS_AT_ONCE } from "../../contract/guest/file-details.ts";
import { LIMITS } from "../../contract/limits.ts";
import type { GuestFiles } from "../../host/interface/guest.ts";

/** Nothing, and `~`, are the user's home. */
export const PathText = text(LIMITS.pathBytes).transform((path) => path.replace(/^~(\/+|$)/, "") || ".");
export const Path = PathText.prefault("");

const TYPES = {
  file: "FILE_TYPE_FILE",
  directory: "FILE_TYPE_DIRECTORY",
  symlink: "FILE_TYPE_SYMLINK",
  other: undefined,
};

function permissionsOf({ type, mode }: FileInfo): string {
  const bits = "rwxrwxrwx".replace(/./g, (letter, at: number) => (mode & (0o400 >> at) ? letter : "-"));
  return { file: "-", directory: "d", symlink: "L", other: "?" }[type] + bits;
}

export async function entriesOf(files: GuestFiles, infos: FileInfo[]): Promise<object[]> {
  const entries: object[] = [];
  for (let at = 0; at < infos.length; at += DETAILS_AT_ONCE) {
    const batch = infos.slice(at, at + DETAILS_AT_ONCE);
    const details = await files.details(batch.map(({ path }) => path));
    for (const [index, info] of batch.entries()) {
      const { leadsTo, ...known } = details[index] ?? {};
      entries.push({
        ...known,
        name: info.name,
        path: info.path,
        // Older clients have no type for a link, and leave out what they cannot name.
        type: TYPES[leadsTo ?? info.type],
        isSymlink: info.type === "symlink" || undefined,
        symlinkTarget: info.target ?? undefined,
        size: String(info.size),
        mode: info.mode & 0o777,
        permissions: permissionsOf(info),
        modifiedTime: info.modifiedAt,
      });
    }
  }
  return entries;
}

export async function entryOf(files: GuestFiles, info: FileInfo): Promise<{ entry: object | undefined }> {
  return { entry: (await entriesOf(files, [info]))[0] };
}

export function unlessMissing<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (hasCode(error, "file_not_found")) return undefined;
    throw error;
  });
}
