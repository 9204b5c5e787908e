// A disk on its image, as the guest sees it. This applies overlayfs's rules by hand, so nothing is mounted.
import type { BigIntStats } from "node:fs";
import { DISK_LAYOUT, OFF_OVERLAY } from "../storage/disk-layout.ts";
import { attributesOf, fromUnicode, holdDirectory, isWhiteout, look, namesIn } from "./walker/files.ts";
import type { Layers } from "./walker/jobs.ts";

export const OPAQUE = "trusted.overlay.opaque";
export const REDIRECT = "trusted.overlay.redirect";

export interface Entry {
  /** As the guest names it. The root is "". */
  path: string;
  /** Where the host finds it, for as long as its directory is open. */
  at: string;
  stats: BigIntStats;
  /** `direct` is on the disk, outside the overlay. */
  layer: "image" | "upper" | "direct";
  /** The image's directory whose entries show through this one. */
  lower?: string | undefined;
}

export interface Directory extends Disposable {
  /** Names on the disk, with those that a whiteout hides. */
  ownNames(): string[];
  imageNames(): string[];
  find(name: string): Entry | undefined;
}

export interface View {
  root: Entry;
  open(directory: Entry): Directory;
}

/** Whether an overlay would take this for the former name, or the former path, of a renamed directory. */
export function isRedirect(value: string): boolean {
  const names = value.startsWith("/") ? value.slice(1).split("/") : [value];
  return value.length < 4096 && names.every(isName);
}

export function isName(name: string): boolean {
  return (
    name.length > 0 &&
    name.length <= 255 &&
    name !== "." &&
    name !== ".." &&
    !name.includes("/") &&
    !name.includes("\0")
  );
}

/** A step at a time, so that no link in the image is followed. */
function descend(start: string | undefined, names: string[]): string | undefined {
  let path = start;
  for (const name of names) path = path && look(`${path}/${name}`)?.isDirectory() ? `${path}/${name}` : undefined;
  return path;
}

export function openView(layers: Layers): View {
  const image = fromUnicode(layers.image);
  const disk = layers.disk && fromUnicode(layers.disk);

  function top(path: string, at: string, layer: Entry["layer"], lower?: string): Entry {
    const stats = look(at);
    if (!stats) throw new Error(`${at} is missing from the storage pool`);
    return { path, at, stats, layer, lower };
  }

  function lowerOf(at: string, name: string, parent: string | undefined): string | undefined {
    const attributes = new Map(attributesOf(at));
    if (attributes.get(OPAQUE)?.toString() === "y") return undefined;
    const redirect = attributes.get(REDIRECT)?.toString("latin1") ?? name;
    if (!isRedirect(redirect)) return undefined;
    return redirect.startsWith("/") ? descend(image, redirect.slice(1).split("/")) : descend(parent, [redirect]);
  }

  function open({ path: parent, at: parentAt, layer, lower }: Entry): Directory {
    const own = layer === "image" ? undefined : holdDirectory(parentAt);
    const mounts = disk ? OFF_OVERLAY.filter(({ guestPath }) => guestPath.replace(/\/[^/]+$/, "") === parent) : [];
    return {
      ownNames: () => [
        ...(own ? namesIn(own.path) : []),
        ...mounts.map(({ guestPath }) => guestPath.slice(parent.length + 1)),
      ],
      imageNames: () => (lower ? namesIn(lower) : []),
      find(name) {
        const path = `${parent}/${name}`;
        const mount = mounts.find(({ guestPath }) => guestPath === path);
        if (mount) return top(path, `${disk}/${mount.directory}`, "direct");
        const at = `${own?.path}/${name}`;
        const stats = own && look(at);
        if (stats) {
          if (layer === "direct") return { path, at, stats, layer };
          if (isWhiteout(stats)) return undefined;
          return { path, at, stats, layer, lower: stats.isDirectory() ? lowerOf(at, name, lower) : undefined };
        }
        const below = `${lower}/${name}`;
        const inImage = lower === undefined ? undefined : look(below);
        return (
          inImage && {
            path,
            at: below,
            stats: inImage,
            layer: "image",
            lower: inImage.isDirectory() ? below : undefined,
          }
        );
      },
      [Symbol.dispose]: () => own?.[Symbol.dispose](),
    };
  }

  return {
    open,
    root: disk ? top("", `${disk}/${DISK_LAYOUT.upper}`, "upper", image) : top("", image, "image", image),
  };
}
