import { isUtf8 } from "node:buffer";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { z } from "zod";
import type { FileInfo } from "../../../contract/api/files.ts";
import { GuestPath } from "../../../contract/api/values.ts";
import { BerthError } from "../../../contract/errors.ts";
import { formatSize, MiB } from "../../../contract/units.ts";
import { filesOf } from "../../../core/files/files.ts";
import { findMachine } from "../../../core/machines/rows.ts";
import type { GuestFiles } from "../../../host/interface/guest.ts";
import { printable } from "../../../lib/printable.ts";
import { pageOf } from "../budget.ts";
import { checked, tool } from "../tool.ts";
import { cursor, machine, path } from "./arguments.ts";

const LARGEST = 4 * MiB;
/** By how they begin, and not by name: a model's provider refuses a whole conversation for one mislabelled picture. */
const PICTURES = {
  "image/png": /^\x89PNG\r\n/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
};

const refuse = (message: string, hint: string): BerthError => new BerthError("invalid_argument", message, { hint });
const placeOf = (input: { path: string }): { path: string } => checked(z.object({ path: GuestPath }), input);

async function bytesOf(files: GuestFiles, at: { path: string }, signal: AbortSignal): Promise<Buffer> {
  const bytes = await buffer(await files.read({ ...at, length: LARGEST + 1 }, signal));
  if (bytes.length <= LARGEST) return bytes;
  throw refuse(`${at.path} is larger than ${formatSize(LARGEST)}`, "use search, or exec with sed, head or tail");
}

function textOf(bytes: Buffer, name: string): string {
  if (isUtf8(bytes) && !bytes.includes(0)) return bytes.toString();
  throw refuse(`${name} is not UTF-8 text`, "use exec with file, xxd or iconv");
}

function entryLine({ name, type, size, target }: FileInfo): string {
  if (type === "directory") return `${printable(name)}/`;
  return printable(target === null ? `${name}  ${formatSize(size)}` : `${name} -> ${target}`);
}

export const readTool = tool({
  name: "read",
  description: "Read a text file with line numbers, look at an image, or list a directory.",
  readOnly: true,
  input: z.object({ machine, path, cursor: cursor.describe("How many lines to skip.") }),
  async run(input, { core, caller, settings, signal }) {
    const [files, at] = [filesOf(core, caller, input.machine), placeOf(input)];
    if ((await files.stat({ ...at, follow: true })).type === "directory") {
      const { items, nextCursor } = await files.list({ ...at, limit: 1000 });
      const lines = [...items.map(entryLine), ...(nextCursor ? ["[and more: use search or exec]"] : [])];
      return pageOf(lines, input.cursor, settings.budget, "(no entries)");
    }
    const bytes = await bytesOf(files, at, signal);
    const [mimeType] = Object.entries(PICTURES).find(([, start]) => start.test(bytes.toString("latin1", 0, 12))) ?? [];
    if (mimeType) return { mimeType, bytes };
    const lines =
      bytes.length === 0
        ? []
        : textOf(bytes, at.path)
            .replace(/\r?\n$/, "")
            .split(/\r?\n/);
    const numbered = lines.map((line, index) => `${index + 1}\t${line}`);
    return pageOf(numbered, input.cursor, settings.budget, `(the file has ${lines.length} lines)`);
  },
});

export const writeTool = tool({
  name: "write",
  description: "Create or replace a text file in one step. Missing directories are made.",
  input: z.object({ machine, path, content: z.string() }),
  async run(input, { core, caller, signal }) {
    const content = Readable.from([Buffer.from(input.content)]);
    const written = await filesOf(core, caller, input.machine).write(placeOf(input), content, signal);
    return `wrote ${formatSize(written.size)} to ${printable(written.path)}`;
  },
});

/** `read` shows no carriage returns, so in a file that has them, the model's line breaks stand for the file's. */
export function replaced(
  text: string,
  edit: { old: string; new: string; all?: boolean | undefined },
): { text: string; count: number } {
  const crlf = text.includes("\r\n") && (!text.includes(edit.old) || !edit.old.includes("\n"));
  const asInFile = (part: string): string => (crlf ? part.replace(/\r?\n/g, "\r\n") : part);
  const pieces = text.split(asInFile(edit.old));
  const count = pieces.length - 1;
  if (count === 0)
    throw refuse("old is not in the file", "read the file, and copy the text exactly, without line numbers");
  if (count > 1 && !edit.all)
    throw refuse(`old is in the file ${count} times`, "include more of the lines around it, or set all");
  return { text: pieces.join(asInFile(edit.new)), count };
}

export const editTool = tool({
  name: "edit",
  description: "Replace exact text in a file. `old` must be there exactly once, unless `all` is set.",
  input: z.object({ machine, path, old: z.string().min(1), new: z.string(), all: z.boolean().optional() }),
  async run(input, { core, caller, signal }) {
    const { id } = await findMachine(core, caller, input.machine, "operate");
    const [files, at] = [filesOf(core, caller, id), placeOf(input)];
    // Models send several edits of one file at once, and none may undo another.
    return core.turns.take(`edit:${id}`, async () => {
      const { text, count } = replaced(textOf(await bytesOf(files, at, signal), at.path), input);
      await files.write(at, Readable.from([Buffer.from(text)]), signal);
      return `replaced ${count} in ${printable(at.path)}`;
    });
  },
});
