// One file's change in git's form, which `git apply` and `patch -p1` both take from the machine's root.
import { isUtf8 } from "node:buffer";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { formatSize, MiB } from "../../contract/units.ts";
import { isErrno } from "../../lib/system-errors.ts";
import type { Entry } from "./view.ts";
import { holdFile, raw } from "./walker/files.ts";

const MAX_BYTES = MiB;
const MAX_MS = 5000;

function quote(name: string): string {
  if (/^[!#-[\]-~]+$/.test(name)) return name;
  return `"${name.replace(/[^ !#-[\]-~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;
}

function contentOf(entry: Entry | undefined): Buffer {
  if (!entry) return Buffer.alloc(0);
  if (entry.stats.isSymbolicLink()) return readlinkSync(raw(entry.at), "buffer");
  using file = holdFile(entry.at);
  return readFileSync(file.fd);
}

/** The only three that git has. */
function modeOf({ stats }: Entry): string {
  if (stats.isSymbolicLink()) return "120000";
  return stats.mode & 0o100n ? "100755" : "100644";
}

function blobId(entry: Entry | undefined, content: Buffer): string {
  if (!entry) return "0".repeat(12);
  return createHash("sha1").update(`blob ${content.length}\0`).update(content).digest("hex").slice(0, 12);
}

/** A hunk that takes out every line and puts in every new one. */
function replacement(before: Buffer, after: Buffer): string {
  const side = (content: Buffer, sign: string): { range: string; text: string } => {
    const lines = content.toString().match(/[^\n]*\n|[^\n]+/g) ?? [];
    const unended = lines.at(-1)?.endsWith("\n") === false ? "\n\\ No newline at end of file\n" : "";
    const range = lines.length === 1 ? "1" : `${Math.min(1, lines.length)},${lines.length}`;
    return { range: sign + range, text: lines.map((line) => sign + line).join("") + unended };
  };
  const [old, fresh] = [side(before, "-"), side(after, "+")];
  return `@@ ${old.range} ${fresh.range} @@\n${old.text}${fresh.text}`;
}

/** Undefined if it takes too long. `diff` is given descriptors, and never a name of the guest's. */
function hunks(a: Entry, b: Entry): string | undefined {
  using before = holdFile(a.at);
  using after = holdFile(b.at);
  const { error, status, stdout, stderr } = spawnSync("diff", ["-a", "-u", "/proc/self/fd/3", "/proc/self/fd/4"], {
    stdio: ["ignore", "pipe", "pipe", before.fd, after.fd],
    timeout: MAX_MS,
    maxBuffer: 8 * MAX_BYTES,
    encoding: "utf8",
  });
  if (isErrno(error, "ETIMEDOUT")) return undefined;
  if (status !== 1) throw new Error(`diff failed (exit ${status}): ${stderr}`, { cause: error });
  return stdout.slice(stdout.indexOf("\n@@ ") + 1);
}

/** If both are given they are of one type. Only files and links have a patch. */
export function patchOf(path: string, a: Entry | undefined, b: Entry | undefined): string | undefined {
  const stats = (b ?? a)?.stats;
  if (!stats?.isFile() && !stats?.isSymbolicLink()) return undefined;
  // Not git's "Binary files differ", which would make `git apply` refuse all the rest.
  const none = (why: string): string => `No patch for ${quote(path)}: ${why}\n`;
  if ([a, b].some((entry) => entry && entry.stats.size > MAX_BYTES))
    return none(`it is larger than ${formatSize(MAX_BYTES)}`);

  const [before, after] = [contentOf(a), contentOf(b)];
  const [oldName, newName] = [quote(`a${path}`), quote(`b${path}`)];
  const [oldMode, newMode] = [a && modeOf(a), b && modeOf(b)];
  let header = `diff --git ${oldName} ${newName}\n`;
  if (!a) header += `new file mode ${newMode}\n`;
  else if (!b) header += `deleted file mode ${oldMode}\n`;
  else if (oldMode !== newMode) header += `old mode ${oldMode}\nnew mode ${newMode}\n`;
  if (a && b && before.equals(after)) {
    return oldMode === newMode ? none("only its permissions, owner or attributes changed") : header;
  }
  if ([before, after].some((content) => content.includes(0) || !isUtf8(content)))
    return none("it is binary, or not UTF-8");

  header += `index ${blobId(a, before)}..${blobId(b, after)}${oldMode === newMode ? ` ${oldMode}` : ""}\n`;
  if (before.length + after.length === 0) return header;
  const body = (a && b && stats.isFile() ? hunks(a, b) : undefined) ?? replacement(before, after);
  return `${header}--- ${a ? oldName : "/dev/null"}\n+++ ${b ? newName : "/dev/null"}\n${body}`;
}
