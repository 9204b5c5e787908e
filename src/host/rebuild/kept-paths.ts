import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { isWithin } from "../diff/changes.ts";
import { MOUNT_POINTS } from "../diff/noise.ts";
import { resolve } from "../diff/read-file.ts";
import { openView } from "../diff/view.ts";
import { fromUnicode, quoted, raw } from "../diff/walker/files.ts";
import type { Layers } from "../diff/walker/jobs.ts";
import { OFF_OVERLAY } from "../storage/disk-layout.ts";
import { entryAt } from "./look-up.ts";

/** The last holds the logs of its services. */
const ALWAYS = ["/root", "/home", "/var/log/berth"];

/** The system itself. A machine that kept one of these, or a directory above one, would be half of each image. */
const THE_IMAGES = ["/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share"].concat(
  ["passwd", "group", "shadow", "gshadow"].map((name) => `/etc/${name}`),
);
const PACKAGE_RECORDS = "/var/lib/dpkg";

function checkKeepable(path: string, written: string): void {
  const refuse = (why: string, hint: string): never => {
    throw new BerthError("invalid_argument", `${quoted(written)} cannot be kept: ${why}`, { hint, field: "keep" });
  };
  const which = path === written ? "it" : `it leads to ${quoted(path || "/")}, which`;
  if ([...MOUNT_POINTS].some((mount) => isWithin(path, mount))) refuse(`${which} is not on the disk`, "leave it out");
  if ([...THE_IMAGES, PACKAGE_RECORDS].some((system) => isWithin(system, path)) || isWithin(path, PACKAGE_RECORDS))
    refuse(`${which} holds what the new image must bring`, "name what is yours inside it, such as /etc/nginx");
  if (!isUtf8(raw(path))) refuse("it leads to a name that is not UTF-8", "name a directory above that");
}

/** Real paths, none inside another. A path that is a link is kept with what it leads to. */
export function findKept(from: Layers, named: string[]): string[] {
  const view = openView(from);
  const found = new Set<string>(OFF_OVERLAY.map(({ guestPath }) => guestPath));
  for (const given of [...ALWAYS, ...named]) {
    const path = posix.resolve("/root", fromUnicode(given));
    checkKeepable(path === "/" ? "" : path, path);
    using held = new DisposableStack();
    const entry = entryAt(view, path, held);
    if (!entry && ALWAYS.includes(path)) continue;
    if (!entry) {
      throw new BerthError("file_not_found", `the machine has no ${quoted(path)} to keep`, {
        hint: "check the path, or leave it out",
      });
    }
    const target = resolve(view, path, held);
    // A link to a program or a unit of the image is kept alone: the new image brings its own.
    const ownTarget = target && (target.layer !== "image" || ALWAYS.includes(path)) ? [target] : [];
    for (const { path: real } of [entry, ...ownTarget]) {
      checkKeepable(real, path);
      found.add(real);
    }
  }
  const all = [...found];
  return all
    .filter((path) => !all.some((other) => other !== path && isWithin(path, other)))
    .sort()
    .map((path) => raw(path).toString());
}
