// Walks two views side by side, in order of name.
import { isUtf8 } from "node:buffer";
import { constants } from "node:fs";
import { posix } from "node:path";
import type { Change } from "../../contract/api/diff.ts";
import { OFF_OVERLAY } from "../storage/disk-layout.ts";
import { differsOnlyByBerth, isBootDirectory, isBootFile, MOUNT_POINTS } from "./noise.ts";
import { patchOf } from "./patch.ts";
import { resolve } from "./read-file.ts";
import { sameContent, sameMetadata } from "./sameness.ts";
import { touchedInodes } from "./touched.ts";
import { type Entry, openView, type View } from "./view.ts";
import { checkDepth, fromUnicode, raw } from "./walker/files.ts";
import type { DiffJob } from "./walker/jobs.ts";

/** The one part of Docker's data that holds the user's own files. */
const VOLUMES = "/var/lib/docker/volumes";

/** Its entries are valid until the next is asked for. */
export interface Difference {
  path: string;
  a: Entry | undefined;
  b: Entry | undefined;
}

export const isWithin = (path: string, directory: string): boolean => `${path}/`.startsWith(`${directory}/`);
const kindOf = ({ stats }: Entry): number => Number(stats.mode) & constants.S_IFMT;

export function present({ path, a, b }: Difference, withPatch: boolean): Change {
  const stats = (b ?? a)?.stats;
  const bytes = raw(path || "/");
  const patch = withPatch ? patchOf(path, a, b) : undefined;
  const fileOrOther = stats?.isFile() ? "file" : stats?.isSymbolicLink() ? "symlink" : "other";
  return {
    path: bytes.toString(),
    ...(!isUtf8(bytes) && { pathBase64: bytes.toString("base64") }),
    change: a && b ? "changed" : a ? "deleted" : "added",
    type: stats?.isDirectory() ? "directory" : fileOrOther,
    ...(patch && { patch }),
  };
}

/** Links on the way to it are followed, so that `/bin/tool` finds `/usr/bin/tool`. The root is "". */
function realPath(views: View[], wanted: string): string {
  const path = posix.resolve("/", fromUnicode(wanted));
  if (path === "/") return "";
  using held = new DisposableStack();
  for (const view of views) {
    const parent = resolve(view, posix.dirname(path), held);
    if (parent?.stats.isDirectory()) return `${parent.path}/${posix.basename(path)}`;
  }
  return path;
}

export function* listChanges(job: DiffJob): Generator<Change> {
  for (const difference of findDifferences(job)) yield present(difference, job.patch);
}

export function* findDifferences(job: DiffJob): Generator<Difference> {
  const [from, to] = [openView(job.from), openView(job.to)];
  const wanted = realPath([to, from], job.path);
  const { sharedUntil } = job;
  const touched = [job.from.disk, job.to.disk].map((disk) =>
    disk && sharedUntil ? touchedInodes(disk, BigInt(sharedUntil)) : undefined,
  );
  /** What `path` names, or leads into, is never held back. */
  const quiet = (path: string): boolean => !job.all && !isWithin(wanted, path);

  /** Known to be one and the same, with all that is under it, without a look inside. */
  function isShared(a: Entry, b: Entry): boolean {
    if (a.layer !== b.layer || a.lower !== b.lower) return false;
    if (a.layer !== "direct" && OFF_OVERLAY.some(({ guestPath }) => isWithin(guestPath, a.path))) return false;
    if (a.layer === "image") return a.at === b.at;
    // A directory that was moved has been touched itself, and what it holds is judged by its own `lower`.
    return a.stats.ino === b.stats.ino && touched.every((inodes) => inodes?.has(a.stats.ino) === false);
  }

  function* inside({ path, a, b }: Difference, depth: number): Generator<Difference> {
    checkDepth(depth, path);
    using before = a && from.open(a);
    using after = b && to.open(b);
    // Over one directory of the image, only names on a disk can differ.
    const overSame = a?.lower === b?.lower;
    const names = [before, after].flatMap((side) =>
      side ? [...side.ownNames(), ...(overSame ? [] : side.imageNames())] : [],
    );
    const onTheWay = OFF_OVERLAY.filter(({ guestPath }) => guestPath.startsWith(`${path}/`));
    names.push(...onTheWay.flatMap(({ guestPath }) => guestPath.slice(path.length + 1).split("/", 1)));

    const folded = quiet(path) && OFF_OVERLAY.some(({ guestPath }) => guestPath === path);
    let foldedChange = false;
    for (const name of [...new Set(names)].sort()) {
      const child = `${path}/${name}`;
      if (!isWithin(child, wanted) && !isWithin(wanted, child)) continue;
      if (MOUNT_POINTS.has(child) || job.except?.includes(child) || (isBootFile(child) && quiet(child))) continue;
      const found = compare({ path: child, a: before?.find(name), b: after?.find(name) }, depth + 1);
      if (!folded || child === VOLUMES) yield* found;
      else foldedChange ||= found.some(() => true);
    }
    if (foldedChange) yield { path, a: a ?? b, b: b ?? a };
  }

  function* compare(pair: Difference, depth: number): Generator<Difference> {
    const { path, a, b } = pair;
    if (a && b && isShared(a, b)) return;
    if (a && b && kindOf(a) !== kindOf(b)) {
      yield* compare({ path, a, b: undefined }, depth);
      return yield* compare({ path, a: undefined, b }, depth);
    }
    const either = a ?? b;
    if (!either) return;
    const listed = isWithin(path, wanted);
    if (!either.stats.isDirectory()) {
      if (!listed) return;
      const alike = a && b && sameMetadata(a, b);
      if (alike && sameContent(a, b)) return;
      if ((alike || !a || !b) && quiet(path) && differsOnlyByBerth(path, a, b)) return;
      return yield pair;
    }
    const mountPoint = OFF_OVERLAY.some(({ guestPath }) => guestPath === path);
    let pending = listed && !mountPoint && !(a && b && sameMetadata(a, b));
    // One that a boot makes is listed only along with something in it.
    if (pending && ((a && b) || !quiet(path) || !isBootDirectory(path))) {
      pending = false;
      yield pair;
    }
    for (const difference of inside(pair, depth)) {
      if (pending) yield pair;
      pending = false;
      yield difference;
    }
  }

  yield* compare({ path: "", a: from.root, b: to.root }, 0);
}
