// The server, a host and the gateway each serve every machine from one thread, so none may make a blocking call.
// This reads what is bundled into them: the walker and the porter are processes of their own, and block freely.
import { build } from "esbuild";
import { expect, test } from "vitest";
import { ROOT } from "../harness/server.ts";

/** One look-up of a name, the closing of a descriptor, and 16 random bytes. */
const HARMLESS = new Set(["existsSync", "closeSync", "randomFillSync"]);

/** The files that may make other blocking calls, under the reason. `(C)` marks where `bindSync` binds some. */
const EXCEPTIONS = {
  "SQLite; docs/limits.md has what it costs": ["store/sqlite.ts"],
  "before the first request": [
    "core/ssh/host-key.ts",
    "gateway/main.ts",
    "server/database-file.ts",
    "server/database.ts",
    "server/home-role.ts",
    "server/nomad/api.ts",
  ],
  "the kernel answers from memory": [
    "host/linux/fanotify.ts",
    "host/linux/fanotify.ts (C)",
    "host/linux/file-lock.ts (C)",
    "host/linux/listening-socket.ts (C)",
    "host/linux/spawn.ts (C)",
    "host/network/sockets.ts",
    "host/runtimes/gvisor/line.ts",
    "host/runtimes/microvm/vm-record.ts",
    "lib/kernel-file.ts",
  ],
  "one short line, which is not synced": ["gateway/stand-ins.ts", "host/images/build.ts"],
  "a file's attributes for an image's digest, between reads that do not block": ["host/diff/walker/files.ts (C)"],
  "look-ups on the PATH": ["host/requirements/packages.ts"],
  "the text of a program that runs elsewhere": ["core/agents/catalogue.ts", "store/checkpoints.ts"],
  "bound for the walker, and not called here": ["host/storage/in-place.ts (C)"],
};

async function filesThatBlock(): Promise<string[]> {
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: ["src/server/main.ts", "src/server/host-main.ts", "src/gateway/main.ts"],
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    outdir: "unwritten",
    write: false,
  });
  const found = new Set<string>();
  // esbuild heads the code of each file with its path.
  for (const part of outputFiles.flatMap(({ text }) => text.split(/^\/\/ (?=src\/\S+\.ts$)/m))) {
    const file = part.slice("src/".length, part.indexOf("\n"));
    for (const [, name] of part.matchAll(/(?<!function )\b(\w+Sync|Atomics\.wait)\d*\(/g))
      if (!HARMLESS.has(name!)) found.add(name === "bindSync" ? `${file} (C)` : file);
  }
  return [...found].sort();
}

test("no blocking call is made where requests are served, but for those that are listed", async () => {
  expect(await filesThatBlock()).toEqual(Object.values(EXCEPTIONS).flat().sort());
});
