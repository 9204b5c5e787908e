// What differs between two lists of a disk's files, folded to a size that a person can read.
import { isBootDirectory } from "../diff/noise.ts";
import type { ChangedPath, Period } from "../interface/observer.ts";
import { DIRECTORY, type FileList, WHITEOUT } from "./file-list.ts";

/** The kernel stamps files with the time of its last tick. */
const TICK_MS = 10;
const LINES = 100;

type How = NonNullable<ChangedPath["change"]>;
export type Found = Period & { path: string; change: How };

const parentOf = (path: string): string => path.slice(0, path.lastIndexOf("/"));

/** `before` has each path's stamp. A directory is named only if nothing in it is. */
export function changesBetween(before: Map<string, string>, now: FileList, window: Period): Found[] {
  const found: (Found & { isDirectory: boolean })[] = [];
  /** A name comes or goes no later than the last change to its directory. */
  function roughly(path: string): Period {
    let above = parentOf(path);
    while (above !== "" && now.get(above)?.stamp !== DIRECTORY) above = parentOf(above);
    const to = (now.get(above)?.changedAt ?? 0) + TICK_MS;
    return to < window.from ? window : { from: window.from, to };
  }

  for (const [path, { stamp, inImage, changedAt, bornAt }] of now) {
    const was = before.get(path);
    const isDirectory = stamp === DIRECTORY;
    if (was === stamp || (isDirectory && was === undefined && (inImage || isBootDirectory(path)))) continue;
    if (stamp === WHITEOUT) {
      found.push({ path, change: "deleted", isDirectory: was === DIRECTORY, ...roughly(path) });
      continue;
    }
    const existed = was === undefined ? inImage : was !== WHITEOUT && was !== DIRECTORY && !isDirectory;
    const at = isDirectory ? bornAt : changedAt;
    // One that is older came with a directory that was moved.
    const period = at + TICK_MS < window.from ? window : { from: at, to: at + TICK_MS };
    found.push({ path, change: existed ? "changed" : "added", isDirectory, ...period });
  }
  for (const [path, was] of before) {
    if (now.has(path) || was === WHITEOUT) continue;
    found.push({ path, change: "deleted", isDirectory: was === DIRECTORY, ...roughly(path) });
  }

  const parents = new Set(found.map(({ path }) => parentOf(path)));
  return found.flatMap(({ isDirectory, ...each }) => (isDirectory && parents.has(each.path) ? [] : each));
}

function sumOf(path: string, members: Found[]): ChangedPath {
  const sum = { path, added: 0, changed: 0, deleted: 0, from: Infinity, to: 0 };
  for (const { change, from, to } of members) {
    sum[change]++;
    sum.from = Math.min(sum.from, from);
    sum.to = Math.max(sum.to, to);
  }
  return sum;
}

/** Opens the quietest directories first, so that `node_modules` stays one line and the file beside it is named. */
export function fold(found: Found[], lines = LINES): ChangedPath[] {
  const shown: ChangedPath[] = [];
  const closed = found.length > 0 ? [{ path: "", members: found }] : [];
  for (let next = closed.pop(); next; next = closed.sort((a, b) => b.members.length - a.members.length).pop()) {
    const { path, members } = next;
    const [only] = members;
    if (only && members.length === 1) {
      shown.push({ ...sumOf(only.path, members), change: only.change });
      continue;
    }
    const inside = Map.groupBy(members, (each) => {
      const end = each.path.indexOf("/", path.length + 1);
      return end < 0 ? each.path : each.path.slice(0, end);
    });
    // A large directory is opened only if that tells much in a few lines.
    const room = Math.min(
      lines - shown.length - closed.length,
      members.length > lines && path !== "" ? lines / 5 : lines,
    );
    if (inside.size > Math.max(1, room)) shown.push(sumOf(path || "/", members));
    else for (const [child, its] of inside) closed.push({ path: child, members: its });
  }
  return shown.sort((a, b) => (a.path < b.path ? -1 : 1));
}
