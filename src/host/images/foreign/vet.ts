// Runs in the walker, on a tree that umoci has finished with. It follows no link.
import * as fs from "node:fs";
import { IMAGE_FILE, TOOLS_DIRECTORY } from "../../../contract/guest/layout.ts";
import { KiB } from "../../../contract/units.ts";
import { shellWord } from "../../../lib/shell-word.ts";
import { removeAttribute } from "../../diff/walker/alter.ts";
import * as files from "../../diff/walker/files.ts";
import { mayCarry } from "../../exports/records.ts";
import { RANGE_SIZE } from "../../linux/id-ranges.ts";
import { imageFile } from "../image-file.ts";
import { badImage, wrongPlatform } from "./errors.ts";

/** With a machine's own and a command's, they must fit in what the kernel lets a program start with. */
const VARIABLE_BYTES = 128 * KiB;
/** ELF's numbers for processors. */
const PROCESSORS: Record<number, string> = { 3: "386", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64" };
const RUNS_HERE = process.arch === "x64" ? [62, 3] : [183, 40];

function processorOf(path: string): number | undefined {
  using file = files.holdFile(path);
  const header = Buffer.alloc(20);
  fs.readSync(file.fd, header);
  return header.toString("latin1", 0, 4) === "\x7fELF" ? header.readUInt16LE(18) : undefined;
}

/** Leaves only what an export can carry, and returns the sum of the files' lengths. */
function clean(root: string): number {
  const counted = new Set<bigint>();
  const processors = new Set<number>();
  let bytes = 0;

  function visit(at: string, path: string, depth: number): void {
    const stats = files.look(at);
    if (!stats) return;
    if (stats.isCharacterDevice() || stats.isBlockDevice()) return fs.unlinkSync(files.raw(at));
    if (stats.uid >= RANGE_SIZE || stats.gid >= RANGE_SIZE) {
      const why = `${files.quoted(path)} belongs to ${stats.uid}:${stats.gid}, and a machine's ids end at ${RANGE_SIZE - 1}`;
      throw badImage(why, "give its files lower ids, with chown in the image's build");
    }
    for (const [name, value] of files.attributesOf(at)) {
      if (mayCarry(name, value, { layer: "image", directory: stats.isDirectory() })) continue;
      removeAttribute(at, name);
    }
    if (stats.isFile() && !counted.has(stats.ino)) {
      if (stats.nlink > 1n) counted.add(stats.ino);
      bytes += Number(stats.size);
      const processor = /^(\/usr)?\/bin\/[^/]+$/.test(path) ? processorOf(at) : undefined;
      if (processor !== undefined) processors.add(processor);
    }
    if (!stats.isDirectory()) return;
    if (depth > files.MAX_DEPTH) throw badImage(`its directories are nested more than ${files.MAX_DEPTH} deep`);
    using held = files.holdDirectory(at);
    for (const name of files.namesIn(held.path)) visit(`${held.path}/${name}`, `${path}/${name}`, depth + 1);
  }

  visit(root, "", 0);
  // A root tarball does not say what it is for, and an image may say it wrongly.
  const [first] = processors;
  if (first !== undefined && !RUNS_HERE.some((own) => processors.has(own)))
    throw wrongPlatform(`linux/${PROCESSORS[first] ?? "another processor"}`);
  return bytes;
}

/** Adds the little that every machine counts on. A path is used only once each directory above it is seen to be one. */
function furnish(root: string, variables: Record<string, string>): void {
  const at = (path: string): Buffer => files.raw(root + path);
  const look = (path: string) => files.look(root + path);
  const remove = (path: string) => fs.rmSync(at(path), { recursive: true, force: true });
  function put(path: string, text: string): void {
    remove(path);
    fs.writeFileSync(at(path), text, { flag: "wx", mode: 0o644 });
  }

  fs.chownSync(at(""), 0, 0);
  fs.chmodSync(at(""), 0o755);
  remove(TOOLS_DIRECTORY);
  // The runtime mounts over these, and must not be led elsewhere.
  for (const path of ["/dev", "/proc", "/sys", "/run"]) if (!look(path)?.isDirectory()) remove(path);
  for (const [path, mode] of Object.entries({ "/etc": 0o755, "/root": 0o700, "/tmp": 0o1777 })) {
    if (look(path)) continue;
    fs.mkdirSync(at(path));
    fs.chmodSync(at(path), mode);
  }
  if (Object.keys(variables).length > 0) put(IMAGE_FILE, imageFile(variables));

  if (!look("/etc")?.isDirectory()) return;
  if (!look("/etc/passwd")) put("/etc/passwd", "root:x:0:0:root:/root:/bin/sh\n");
  if (!look("/etc/group")) put("/etc/group", "root:x:0:\n");
  // Debian's and Alpine's /etc/profile replace PATH, which would hide the image's programs from a login shell.
  if (variables.PATH && look("/etc/profile.d")?.isDirectory())
    put("/etc/profile.d/00-berth-image.sh", `export PATH=${shellWord(variables.PATH)}\n`);
}

/** Makes a stranger's tree fit to be an image. Returns its size. `described` is its variables, as JSON. */
export function vetTree(directory: string, described: Buffer): number {
  const root = files.fromUnicode(directory);
  if (described.length > VARIABLE_BYTES) throw badImage("its ENV is longer than 128 KiB");
  const top = files.namesIn(root);
  if (top.length === 0) throw badImage("it holds no files");
  const [only = ""] = top;
  if (top.length === 1 && only !== "usr" && files.look(`${root}/${only}`)?.isDirectory()) {
    const inside = files.namesIn(`${root}/${only}`);
    if (inside.includes("etc") && inside.includes("bin"))
      throw badImage(
        `its root is inside the directory ${files.quoted(only)}`,
        "make the tar from within: tar -C ROOT -c .",
      );
  }
  furnish(root, JSON.parse(described.toString()) as Record<string, string>);
  return clean(root);
}
