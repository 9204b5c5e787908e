// An upper directory is valid only on its own image. This makes a part of one stand by itself, where it lies: what
// showed through from the old image is copied in, and the overlay's references to that image are taken out.
import { linkSync, renameSync, unlinkSync } from "node:fs";
import { type Entry, OPAQUE, REDIRECT, type View } from "../diff/view.ts";
import { removeAttribute, setAttribute } from "../diff/walker/alter.ts";
import { attributesOf, checkDepth, holdDirectory, isWhiteout, look, raw } from "../diff/walker/files.ts";
import { copyEntry, setTimes } from "./inodes.ts";

export interface Owners {
  uids: Set<number>;
  gids: Set<number>;
}

/** `view` is the disk on its old image. `shelf` is an empty directory on that disk. */
export function createTransplanter(view: View, shelf: string) {
  const owners: Owners = { uids: new Set(), gids: new Set() };

  function copyUp(entry: Entry, at: string): void {
    if (entry.stats.isDirectory() || entry.stats.nlink === 1n) return copyEntry(entry, at);
    const first = `${shelf}/${entry.stats.ino}`;
    if (!look(first)) copyEntry(entry, first);
    linkSync(raw(first), raw(at));
  }

  /** Returns the overlay's attributes that it had. */
  function forgetImage(at: string): string[] {
    const names = attributesOf(at).flatMap(([name]) => (name.startsWith("trusted.overlay.") ? name : []));
    for (const name of names) removeAttribute(at, name);
    return names;
  }

  /** `entry` lies in its final place. `below` is the same path in the new image, if that path leads through no link. */
  function settle(entry: Entry, below: string | undefined, depth: number, mayBeCopy: boolean): void {
    owners.uids.add(Number(entry.stats.uid));
    owners.gids.add(Number(entry.stats.gid));
    if (!entry.stats.isDirectory()) {
      if (mayBeCopy) forgetImage(entry.at);
      return;
    }

    checkDepth(depth, entry.path);
    const had = forgetImage(entry.at);
    // One that was made anew, or moved here, never showed what an image has at its path.
    const opaque = had.includes(OPAQUE) || had.includes(REDIRECT);
    if (opaque) setAttribute(entry.at, OPAQUE, Buffer.from("y"));
    const lower = !opaque && below && look(below)?.isDirectory() ? below : undefined;

    using directory = view.open(entry);
    using own = holdDirectory(entry.at);
    let altered = false;
    for (const name of new Set([...directory.ownNames(), ...directory.imageNames()])) {
      const [at, next] = [`${own.path}/${name}`, lower && `${lower}/${name}`];
      const child = directory.find(name);
      if (child?.layer === "image") copyUp(child, at);
      // A whiteout that hides nothing would show as a broken entry.
      const stale = !child && !(next && look(next)) && isWhiteoutAt(at);
      if (stale) unlinkSync(raw(at));
      altered ||= stale || child?.layer === "image";
      // The overlay marks each directory that holds a file which it copied up.
      if (child) settle({ ...child, at, layer: "upper" }, next, depth + 1, had.length > 0 || Boolean(entry.lower));
    }
    if (altered) setTimes(entry.at, entry.stats);
  }

  return {
    /** Of all that was moved so far. */
    owners,
    /** Its cost is a look at each entry: no data is copied. */
    move(entry: Entry, to: { at: string; below: string | undefined }): void {
      if (entry.layer === "image") copyUp(entry, to.at);
      else renameSync(raw(entry.at), raw(to.at));
      settle({ ...entry, at: to.at, layer: "upper" }, to.below, 0, true);
    },
  };
}

function isWhiteoutAt(at: string): boolean {
  const stats = look(at);
  return stats !== undefined && isWhiteout(stats);
}
