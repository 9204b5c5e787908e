// What a machine had changed in its old image, and no longer has. It leaves out what is the package manager's doing.
import { hash } from "node:crypto";
import { type Difference, findDifferences, isWithin, present } from "../diff/changes.ts";
import { resolve } from "../diff/read-file.ts";
import { sameContent, sameMetadata } from "../diff/sameness.ts";
import { type Entry, openView, type View } from "../diff/view.ts";
import { fromUnicode } from "../diff/walker/files.ts";
import type { LeftBehind } from "../interface/rebuild.ts";
import { tableOf } from "./accounts.ts";
import type { MoveJob } from "./jobs.ts";
import { contentOf, entryAt, textAt } from "./look-up.ts";

const MAX_LISTED = 1000;
const MAX_PACKAGED = 2_000_000;

/** Records and caches that are made again, and the accounts' files that are carried over. */
const REMADE = [
  [
    "/var/lib/dpkg",
    "/var/lib/apt",
    "/var/lib/ucf",
    "/var/lib/systemd/linger",
    "/var/lib/systemd/deb-systemd-helper-enabled",
  ],
  ["apt", "debconf", "ldconfig", "man", "fontconfig"].map((name) => `/var/cache/${name}`),
  ["/var/log/apt", "/var/log/dpkg.log", "/var/log/alternatives.log", "/etc/ld.so.cache", "/etc/.pwd.lock"],
  ["shadow", "gshadow", "passwd-", "group-", "shadow-", "gshadow-", "subuid-", "subgid-"].map((name) => `/etc/${name}`),
].flat();

/** The paths that dpkg put there, each with the time at which it did. */
function packagedFiles(view: View): Map<string, bigint> {
  const files = new Map<string, bigint>();
  using held = new DisposableStack();
  const info = resolve(view, "/var/lib/dpkg/info", held);
  if (!info?.stats.isDirectory()) return files;
  using directory = view.open(info);
  for (const name of new Set([...directory.ownNames(), ...directory.imageNames()])) {
    const list = name.endsWith(".list") && files.size < MAX_PACKAGED ? directory.find(name) : undefined;
    if (!list) continue;
    for (const path of contentOf(list).toString("latin1").split("\n")) {
      files.set(path, list.stats.mtimeNs);
      // Where these are links into /usr, packages still name the old places.
      if (/^\/(s?bin|lib\w*)\//.test(path)) files.set(`/usr${path}`, list.stats.mtimeNs);
    }
  }
  return files;
}

export function listLeftBehind({ from, to, kept }: MoveJob): LeftBehind {
  const image = { image: from.image, disk: null };
  const [before, after] = [openView(from), openView(to)];
  const [packaged, packagedInImage] = [packagedFiles(before), packagedFiles(openView(image))];
  const conffiles = textAt(before, "/var/lib/dpkg/status").matchAll(/^ (\/.+) ([0-9a-f]{32})\b/gm);
  const shipped = new Map(conffiles.map(([, path, sum]) => [path, sum]));

  /** dpkg gives a file the time at which it was built, so a later one is an edit. */
  function isAsPackaged({ path, stats, ...rest }: Entry): boolean {
    const installedAt = packaged.get(path);
    if (installedAt === undefined) return false;
    if (!stats.isFile()) return true;
    if (!shipped.has(path)) return stats.mtimeNs <= installedAt;
    return stats.size < 1n << 24n && hash("md5", contentOf({ path, stats, ...rest })) === shipped.get(path);
  }

  function isLost({ path, a, b }: Difference): boolean {
    if (path === "" || path.includes("/__pycache__")) return false;
    if (path === "/etc/passwd" || path === "/etc/group") {
      const [was, now] = [tableOf(textAt(openView(image), path)), tableOf(textAt(after, path))];
      return [...tableOf(textAt(before, path)).keys()].some((name) => !was.has(name) && !now.has(name));
    }
    // It went with its package, or in an upgrade of that.
    if (!b && packagedInImage.has(path) && !packaged.has(path)) return false;
    if (b && isAsPackaged(b) && !(a && !sameMetadata(a, b))) return false;
    using held = new DisposableStack();
    const now = entryAt(after, path, held);
    if (!b || !now) return Boolean(b ?? now);
    return !(sameMetadata(b, now) && sameContent(b, now));
  }

  const result: LeftBehind = { leftBehind: [], leftBehindCount: 0 };
  const except = [...kept.map(fromUnicode), ...REMADE];
  let folded: string | undefined;
  const job = { from: image, to: from, sharedUntil: null, path: "/", patch: false, all: false, except };
  for (const difference of findDifferences(job)) {
    const { path, a, b } = difference;
    if ((folded && path !== folded && isWithin(path, folded)) || !isLost(difference)) continue;
    // One that was added stands for all in it, unless a kept path is among that.
    if (!(a && b) && !except.some((other) => isWithin(other, path))) folded = path;
    // An edit to a package's file is new to the image, but it is a change to whoever made it.
    const shown = b && packaged.has(path) ? { path, a: a ?? b, b } : difference;
    if (result.leftBehindCount++ < MAX_LISTED) result.leftBehind.push(present(shown, false));
  }
  return result;
}
