// Assembles the directory that every machine mounts at /.berth.
import { createHash } from "node:crypto";
import { constants, existsSync } from "node:fs";
import {
  chmod,
  copyFile,
  link,
  lstat,
  mkdir,
  mkdtemp,
  readdir,
  readFile,
  readlink,
  rename,
  rm,
  stat,
  writeFile,
} from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { run } from "../../lib/programs.ts";
import { neededLibraries } from "./elf.ts";
import { LOADER_NAMES, SCRIPTS } from "./init.ts";

export { GUEST_INIT, SFTP_SERVER } from "./init.ts";

/** Raised when the same inputs are laid out differently. */
const LAYOUT_VERSION = 1;

const PLATFORM =
  process.arch === "arm64"
    ? { bun: "@oven/bun-linux-aarch64", libraries: "/usr/lib/aarch64-linux-gnu", loader: "ld-linux-aarch64.so.1" }
    : { bun: "@oven/bun-linux-x64-baseline", libraries: "/usr/lib/x86_64-linux-gnu", loader: "ld-linux-x86-64.so.2" };

/** The Bun program that npm installed for this host's processor. */
export function findBun(): string {
  const candidates = createRequire(import.meta.url).resolve.paths(PLATFORM.bun) ?? [];
  const found = candidates.map((modules) => join(modules, PLATFORM.bun, "bin/bun")).find((path) => existsSync(path));
  if (found) return found;
  throw new BerthError("internal", `the package ${PLATFORM.bun}, which runs the guest agent, is not installed`, {
    hint: "Run `npm install` without --omit=optional, then `sudo berth setup`.",
  });
}

/** A file of the image. An absolute link is followed from the image's root, not the host's. */
async function inImage(baseRoot: string, path: string): Promise<string> {
  for (let at = path, hops = 0; hops < 8; hops++) {
    const file = join(baseRoot, at);
    const stats = await lstat(file).catch((cause: unknown) => {
      const hint = "Run `sudo berth setup` to build the base image again.";
      throw new BerthError("internal", `the base image lacks ${path}, which the guest agent needs`, { hint, cause });
    });
    if (!stats.isSymbolicLink()) return file;
    at = resolve(dirname(at), await readlink(file));
  }
  throw new Error(`${path} in the base image is a loop of links`);
}

async function copyExecutable(from: string, to: string): Promise<void> {
  await copyFile(from, to, constants.COPYFILE_FICLONE);
  await chmod(to, 0o755);
}

async function copyLibraries(programs: string[], baseRoot: string, into: string): Promise<void> {
  const copied = new Set([PLATFORM.loader]);
  const queue = [...programs];
  for (const program of queue) {
    for (const name of await neededLibraries(program)) {
      if (copied.has(name)) continue;
      copied.add(name);
      await copyExecutable(await inImage(baseRoot, join(PLATFORM.libraries, name)), join(into, name));
      queue.push(join(into, name));
    }
  }
}

/**
 * Returns a world-readable subdirectory of `directory`, named after its inputs, and makes it if it is not there.
 * Older ones stay, since running machines have them mounted.
 */
export async function installGuestTools(options: {
  directory: string;
  /** dist/guest.js. */
  bundle: string;
  /** dist/inside.js, which is `berth` in a machine. The agent runs without it. */
  client?: string;
  /** dist/desktop.js, likewise. */
  desktop?: string;
  bun: string;
  /** The root of the base image, which gives the C library, busybox and sftp-server. */
  baseRoot: string;
}): Promise<string> {
  const { directory, baseRoot, bun } = options;
  const [bundle, busybox, sftp, loader, libc] = await Promise.all([
    readFile(options.bundle, "utf8"),
    inImage(baseRoot, "/usr/bin/busybox"),
    inImage(baseRoot, "/usr/lib/openssh/sftp-server"),
    inImage(baseRoot, join(PLATFORM.libraries, PLATFORM.loader)),
    inImage(baseRoot, join(PLATFORM.libraries, "libc.so.6")),
  ]);
  const [client, desktop] = await Promise.all(
    [options.client, options.desktop].map(async (path) => (path ? readFile(path, "utf8") : "")),
  );
  // Hashing 100 MB of programs would slow every start of the server, so they are known by size and time.
  const programs = await Promise.all([bun, busybox, sftp, loader, libc].map((path) => stat(path)));
  // The first line tells Bun that the file is ready to run, which saves transpiling it at every boot.
  const texts = {
    ...SCRIPTS,
    "agent.js": `// @bun\n${bundle}`,
    "client.js": `// @bun\n${client}`,
    "desktop.js": `// @bun\n${desktop}`,
  };
  const inputs = JSON.stringify([LAYOUT_VERSION, texts, programs.map(({ size, mtimeMs }) => [size, mtimeMs])]);
  const target = join(directory, createHash("sha256").update(inputs).digest("hex").slice(0, 16));
  if (existsSync(target)) return target;

  await mkdir(directory, { recursive: true });
  const draft = await mkdtemp(join(directory, ".draft-"));
  try {
    const lib = join(draft, "lib");
    await mkdir(lib);
    await copyExecutable(busybox, join(draft, "busybox"));
    await copyExecutable(bun, join(lib, "engine"));
    await copyExecutable(sftp, join(lib, "sftp-server"));
    await copyExecutable(loader, join(lib, PLATFORM.loader));
    for (const name of LOADER_NAMES) await link(join(lib, PLATFORM.loader), join(lib, name));
    await copyLibraries([bun, sftp], baseRoot, lib);
    for (const [name, text] of Object.entries(texts)) {
      await writeFile(join(draft, name), text);
      await chmod(join(draft, name), 0o644);
    }
    await Promise.all([chmod(lib, 0o755), chmod(draft, 0o755)]);
    // A crash must not leave a directory with the right name and empty files.
    await run("sync", ["--", ...(await readdir(draft, { recursive: true })).map((name) => join(draft, name))]);
    await rename(draft, target).catch((error: unknown) => {
      // Somebody else made the same directory first.
      if (!existsSync(target)) throw error;
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return target;
}
