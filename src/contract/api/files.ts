import { z } from "zod";
import { bytes, lines, type Routes } from "./route.ts";
import { Count, Flag, GuestPath, PageQuery, page, Time, UserName } from "./values.ts";

export const FileType = z.enum(["file", "directory", "symlink", "other"]);
export type FileType = z.output<typeof FileType>;

export const FileInfo = z
  .object({
    path: z.string().describe("Absolute."),
    name: z.string(),
    type: FileType,
    size: z.int(),
    mode: z.int().describe("Permission bits, as in 0o644."),
    uid: z.int(),
    gid: z.int(),
    modifiedAt: Time,
    target: z.string().nullable().describe("Where a link points."),
  })
  .meta({ id: "FileInfo" });
export type FileInfo = z.output<typeof FileInfo>;

export const FileEvent = z
  .object({
    type: z
      .enum(["ready", "created", "changed", "removed", "overflow"])
      .describe(
        "`ready` comes first, once the watch is in place. A file that is replaced whole is `created`. After `overflow`, events were lost: list again.",
      ),
    path: z.string(),
  })
  .meta({ id: "FileEvent" });
export type FileEvent = z.output<typeof FileEvent>;

const user = UserName.optional().describe("Owns what is created; relative paths start at this user's home.");
const At = z.strictObject({ path: GuestPath, user });

const Mode = z
  .string()
  .regex(/^0?[0-7]{3,4}$/, "must be an octal mode such as 644")
  .transform((octal) => Number.parseInt(octal, 8))
  .describe("Octal, as in 644.");

const FILES = "/v1/machines/{machine}/files";

export const fileRoutes = {
  readFile: {
    method: "GET",
    path: FILES,
    summary: "Read a file",
    query: At.extend({ offset: Count.optional(), length: Count.optional() }),
    response: bytes(),
  },
  writeFile: {
    method: "PUT",
    path: FILES,
    summary: "Replace a file in one step, making its directories. An upload that is cut short changes nothing",
    query: At.extend({ mode: Mode.optional() }),
    body: bytes(),
    response: FileInfo,
  },
  removeFile: {
    method: "DELETE",
    path: FILES,
    summary: "Remove a file, a link or a directory",
    query: At.extend({ recursive: Flag.default(false) }),
  },
  statFile: {
    method: "GET",
    path: `${FILES}/stat`,
    summary: "Describe a path",
    query: At.extend({ follow: Flag.default(false).describe("Describe what a link points to.") }),
    response: FileInfo,
  },
  listFiles: {
    method: "GET",
    path: `${FILES}/list`,
    summary: "List a directory by name",
    query: PageQuery.extend(At.shape),
    response: page(FileInfo),
  },
  makeDirectory: {
    method: "POST",
    path: `${FILES}/mkdir`,
    summary: "Make a directory and its parents",
    body: At.extend({ mode: Mode.optional() }),
    response: FileInfo,
  },
  moveFile: {
    method: "POST",
    path: `${FILES}/move`,
    summary: "Rename a file or a directory, replacing a file at the new path",
    body: z.strictObject({ from: GuestPath, to: GuestPath, user }),
    response: FileInfo,
  },
  watchFiles: {
    method: "GET",
    path: `${FILES}/watch`,
    summary: "Stream changes under a path",
    query: At.extend({
      recursive: Flag.default(false),
      wake: Flag.default(true).describe("False for a reconnection, which should not undo a sleep or an archive."),
    }),
    response: lines(FileEvent),
  },
  readTree: {
    method: "GET",
    path: `${FILES}/tree`,
    summary: "Read a directory's contents as a tar stream, with names relative to it",
    query: At,
    response: bytes("application/x-tar"),
  },
  writeTree: {
    method: "PUT",
    path: `${FILES}/tree`,
    summary: "Unpack a tar stream into a directory, which is made if need be. Modes, times and links are kept",
    query: At,
    body: bytes("application/x-tar"),
  },
} as const satisfies Routes;
