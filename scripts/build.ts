// Bundles each program into dist/. Bundles start several times faster than a tree of modules.
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type BuildOptions, build } from "esbuild";
import { writeAtomically } from "../src/lib/atomic-file.ts";

const root = join(import.meta.dirname, "..");

const shared: BuildOptions = {
  absWorkingDir: root,
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node24",
  outdir: "dist",
  logLevel: "warning",
};

const onNode: BuildOptions = {
  ...shared,
  // These load native addons from beside their own files. src/cli/operator/installed-program.ts lists them too.
  external: ["koffi", "ssh2", "isolated-vm"],
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
  },
};

const programs: Record<string, BuildOptions> = {
  // Split, so that a command loads only what it uses.
  cli: { ...onNode, splitting: true, chunkNames: "chunks/[name]-[hash]" },
  // The same commands, for the runtime in a machine.
  inside: { ...onNode, minify: true, entryPoints: { inside: "src/cli/inside.ts" } },
  server: onNode,
  gateway: onNode,
  walker: { ...onNode, entryPoints: { walker: "src/host/diff/walker/main.ts" } },
  // A worker sees only this directory. The externals are for commands and archive formats that it leaves out.
  eval: {
    ...onNode,
    entryPoints: { main: "src/eval/main.ts" },
    outdir: "dist/eval",
    outExtension: { ".js": ".mjs" },
    splitting: true,
    external: ["isolated-vm", "sql.js", "typescript", "run", "@mongodb-js/zstd", "node-liblzma"],
  },
  evalGlobals: {
    ...shared,
    entryPoints: { "eval/globals": "src/eval/inside/main.ts" },
    format: "iife",
    globalName: "inside",
  },
  guest: { ...shared, external: ["bun", "bun:*"] },
};

const results = await Promise.all(
  Object.entries(programs).map(([name, options]) =>
    build({ entryPoints: { [name]: `src/${name}/main.ts` }, ...options, write: false }),
  ),
);

// A command that starts during a build must find whole files, and its chunks before the program that names them.
const files = results.flatMap((result) => result.outputFiles);
for (const { path, text } of files.sort(
  (a, b) => Number(b.path.includes("/chunks/")) - Number(a.path.includes("/chunks/")),
)) {
  await mkdir(dirname(path), { recursive: true });
  await writeAtomically(path, text, 0o644);
}
