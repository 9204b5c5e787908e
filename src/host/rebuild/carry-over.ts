// Turns a copy of a machine's disk into a disk for another image. The kept trees are renamed into a new upper
// directory, so they keep their inodes, and with those their data, owners, hard links and attributes.
import { execFileSync } from "node:child_process";
import { chmodSync, constants, fchmodSync, mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { posix } from "node:path";
import type { CarriedAccount } from "../../contract/api/rebuild.ts";
import { BerthError } from "../../contract/errors.ts";
import { resolve } from "../diff/read-file.ts";
import { openView, type View } from "../diff/view.ts";
import { fromUnicode, hold, holdDirectory, look, quoted } from "../diff/walker/files.ts";
import { DISK_LAYOUT, OFF_OVERLAY } from "../storage/disk-layout.ts";
import { ACCOUNT_FILES, type AccountFiles, mergeAccounts } from "./accounts.ts";
import { copyEntry, setOwner } from "./inodes.ts";
import type { MoveJob } from "./jobs.ts";
import { entryAt, textAt } from "./look-up.ts";
import { renumber } from "./renumber.ts";
import { createTransplanter } from "./transplant.ts";

const [FRESH, SHELF] = ["upper.new", "shelf"];

function accountsIn(view: View): AccountFiles {
  const read = (name: string): string => textAt(view, `/etc/${name}`);
  return { passwd: read("passwd"), group: read("group"), shadow: read("shadow"), gshadow: read("gshadow") };
}

export function carryOver({ from, to, kept, users }: MoveJob & { users: string[] }): CarriedAccount[] {
  const disk = fromUnicode(to.disk);
  const [before, image] = [openView(from), openView({ image: to.image, disk: null })];
  const copy = openView({ image: from.image, disk: to.disk });
  for (const name of [FRESH, SHELF]) mkdirSync(`${to.disk}/${name}`);
  chmodSync(`${to.disk}/${FRESH}`, 0o755);
  const inherited = new Set<string>();

  /** Makes the directories above `path`, each like the new image's, or else like the machine's own. */
  function prepare(path: string, held: DisposableStack): { at: string; below: string | undefined } {
    let [here, reached] = [held.use(holdDirectory(`${disk}/${FRESH}`)), ""];
    let below: string | undefined = fromUnicode(to.image);
    for (const name of path.split("/").slice(1, -1)) {
      reached += `/${name}`;
      const theirs = entryAt(image, reached, held);
      const model = theirs ?? entryAt(before, reached, held);
      if (!model?.stats.isDirectory()) {
        throw new BerthError(
          "conflict",
          `cannot keep ${quoted(path)}: in the new image, ${quoted(reached)} is no directory`,
          {
            hint: "move it into /root for the rebuild, and put it in its place afterwards",
          },
        );
      }
      if (!look(`${here.path}/${name}`)) copyEntry(model, `${here.path}/${name}`);
      if (!theirs) inherited.add(reached);
      here = held.use(holdDirectory(`${here.path}/${name}`));
      below = theirs && `${below}/${name}`;
    }
    const name = posix.basename(path);
    return { at: `${here.path}/${name}`, below: below && `${below}/${name}` };
  }

  const paths = kept.filter((path) => !OFF_OVERLAY.some(({ guestPath }) => guestPath === path)).map(fromUnicode);
  const transplanter = createTransplanter(copy, `${disk}/${SHELF}`);
  for (const path of paths) {
    using held = new DisposableStack();
    const entry = entryAt(copy, path, held);
    if (entry) transplanter.move(entry, prepare(path, held));
  }

  const theirs = accountsIn(image);
  const sides = { base: accountsIn(openView({ image: from.image, disk: null })), mine: accountsIn(before), theirs };
  const merged = mergeAccounts(sides, { ...transplanter.owners, users });
  if (merged.uids.size + merged.gids.size > 0) {
    // A directory above a kept path that the image lacks holds nothing but kept paths, and is the machine's too.
    const tops = paths.map((path) => [...inherited].find((above) => path.startsWith(`${above}/`)) ?? path);
    const done = new Set<bigint>();
    for (const path of new Set(tops)) {
      using held = new DisposableStack();
      renumber(prepare(path, held).at, merged, done);
    }
  }

  for (const name of ACCOUNT_FILES.filter((file) => merged.files[file] !== theirs[file])) {
    using held = new DisposableStack();
    const { at } = prepare(`/etc/${name}`, held);
    using file = hold(at, constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL);
    writeFileSync(file.fd, merged.files[name], "latin1");
    const like = resolve(image, `/etc/${name}`, held)?.stats;
    if (like?.isFile()) setOwner(at, { uid: Number(like.uid), gid: Number(like.gid) }, like, []);
    else if (!name.endsWith("shadow")) fchmodSync(file.fd, 0o644);
  }

  // Saved memory goes too, if the disk has any. `rm` takes any depth and any name, and follows no link.
  const stay = new Set<string>([FRESH, ...OFF_OVERLAY.map(({ directory }) => directory)]);
  execFileSync("rm", ["-rf", "--", ...readdirSync(to.disk).filter((name) => !stay.has(name))], { cwd: to.disk });
  renameSync(`${to.disk}/${FRESH}`, `${to.disk}/${DISK_LAYOUT.upper}`);
  mkdirSync(`${to.disk}/${DISK_LAYOUT.work}`, 0o710);
  return merged.carried;
}
