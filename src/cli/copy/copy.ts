import { lstatSync, statSync } from "node:fs";
import { posix } from "node:path";
import { type Berth, BerthError, type FileOptions, type Files } from "@berth/sdk";
import { isCode, UsageError } from "../failure.ts";
import { note, pour } from "../text/print.ts";
import { nameOf, type Place } from "./place.ts";

interface Copy extends FileOptions {
  from: Place;
  to: Place;
  follow?: boolean;
}

type InMachine = Extract<Place, { kind: "machine" }>;

export async function copy(berth: Berth, { from, to, follow = false, user, signal }: Copy): Promise<void> {
  if (to.kind === "snapshot") {
    throw new UsageError("a snapshot cannot be changed", `make a machine of it: berth create --from ${to.snapshot}`);
  }
  const options = { user, signal };
  // `link/` and `link/.` name the directory behind a link.
  const followed = follow || ("path" in from && /\/\.?$/.test(from.path));

  if (to.kind === "machine") return copyIn(berth, { from, to, follow: followed }, options);
  if (from.kind === "snapshot") {
    if (to.kind === "stdio") return pour(berth.snapshots.stream(from.snapshot, from.path, { signal }));
    return berth.snapshots.download(from.snapshot, from.path, localTarget(from.path, to.path), { signal });
  }
  if (from.kind !== "machine") {
    throw new UsageError("neither side is in a machine", "write one as MACHINE:PATH, as in: berth cp ./app dev:/root/");
  }

  const { files } = berth.machines.ref(from.machine);
  const { type } = await files.stat(from.path, { ...options, follow: followed || to.kind === "stdio" });
  if (to.kind === "stdio") {
    return pour(type === "directory" ? files.readTree(from.path, options) : files.stream(from.path, options));
  }
  const target = localTarget(from.path, to.path);
  // An earlier copy may have left a link of the machine's making under this name.
  if (type === "directory" && target !== to.path && lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink()) {
    throw new BerthError("local_file", `cannot write ${target}: it is a link here, and a directory in the machine`, {
      hint: "move it away, or copy to another place",
    });
  }
  const { skipped } = await files.download(from.path, target, { ...options, follow: followed });
  for (const path of skipped) note(`berth: left out ${path}: it is not a file, a directory or a link`);
}

async function copyIn(berth: Berth, copy: { from: Place; to: InMachine; follow: boolean }, options: FileOptions) {
  const { from, to, follow } = copy;
  const { files } = berth.machines.ref(to.machine);
  const into = to.path.endsWith("/") || (await isDirectory(files, to.path, options));
  if (from.kind === "stdio") {
    await (into ? files.writeTree(to.path, process.stdin, options) : files.write(to.path, process.stdin, options));
    return;
  }

  const target = into ? inside(to.path, nameOf(from.path)) : to.path;
  if (from.kind === "local") return files.upload(from.path, target, { ...options, follow });
  if (from.kind === "machine") return copyAcross(berth, { from, to: { ...to, path: target }, follow }, options);
  await files.write(
    target,
    () => berth.snapshots.stream(from.snapshot, from.path, { signal: options.signal }),
    options,
  );
}

async function copyAcross(
  berth: Berth,
  copy: { from: InMachine; to: InMachine; follow: boolean },
  options: FileOptions,
) {
  const { from, to, follow } = copy;
  const [source, destination] = await Promise.all([
    berth.machines.get(from.machine, options),
    berth.machines.get(to.machine, options),
  ]);
  const info = await source.files.stat(from.path, { ...options, follow });
  if (info.type === "symlink" && info.target !== null) return destination.files.symlink(info.target, to.path, options);
  if (info.type !== "directory") {
    await destination.files.write(to.path, () => source.files.stream(from.path, options), {
      ...options,
      mode: info.mode,
    });
    return;
  }
  if (source.id === destination.id) {
    const home = await source.files.stat(".", options);
    if (posix.relative(info.path, posix.resolve(home.path, to.path)).split("/")[0] !== "..") {
      throw new UsageError(`cannot copy ${info.path} into itself`, "choose a destination outside it");
    }
  }
  await destination.files.writeTree(to.path, () => source.files.readTree(from.path, options), options);
}

function inside(directory: string, name: string): string {
  return name === "" ? directory : `${directory.replace(/\/+$/, "")}/${name}`;
}

function localTarget(source: string, destination: string): string {
  const into = destination.endsWith("/") || statSync(destination, { throwIfNoEntry: false })?.isDirectory();
  return into ? inside(destination, nameOf(source)) : destination;
}

async function isDirectory(files: Files, path: string, options: FileOptions): Promise<boolean> {
  try {
    return (await files.stat(path, { ...options, follow: true })).type === "directory";
  } catch (error) {
    if (isCode(error, "file_not_found")) return false;
    throw error;
  }
}
