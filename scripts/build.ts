// Bundles each program whose source has changed into dist/. Bundles start several times faster than a tree of modules.
import { statSync } from "node:fs";
import { copyFile, mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { type BuildOptions, build } from "esbuild";
import { consoleBundle } from "../console/bundle.ts";
import { RECIPE_DIRECTORY, RECIPE_FILES } from "../src/host/images/recipes/files.ts";
import { unless } from "../src/lib/system-errors.ts";
import { alwaysLoaded, precompile } from "../src/start/precompile.ts";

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
  // Split, so that a command loads only what it uses. Each .cjs is compiled ahead of time, and the launcher runs it.
  cli: { ...onNode, banner: {}, outExtension: { ".js": ".cjs" }, splitting: true, chunkNames: "chunks/[name]-[hash]" },
  // The same commands, for the runtime in a machine.
  inside: { ...onNode, minify: true, entryPoints: { inside: "src/cli/inside.ts" } },
  // Also for the runtime in a machine.
  desktop: shared,
  server: onNode,
  host: { ...onNode, entryPoints: { host: "src/server/host-main.ts" } },
  gateway: onNode,
  porter: { ...onNode, minify: true, entryPoints: { porter: "src/host/objects/porter/main.ts" } },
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
  console: { ...shared, ...consoleBundle },
  guest: { ...shared, external: ["bun", "bun:*"] },
};

const BUILDERS = ["scripts/build.ts", "console/bundle.ts", "src/start/precompile.ts", "src/start/compiled.ts"];
const stamps = join(root, "node_modules/.cache/berth-build");

/** Changes when any of the files does, or goes, and with the Node that the bytecode is for. */
function stampOf(paths: string[]): string {
  const stats = paths.map((path) => statSync(resolve(root, path), { throwIfNoEntry: false }));
  return [process.version, ...stats.map((stat) => `${stat?.size} ${stat?.mtimeMs}`)].join();
}

async function bundle(name: string, options: BuildOptions): Promise<void> {
  const stampFile = join(stamps, name);
  const [stamp, ...known] = (await unless("ENOENT", readFile(stampFile, "utf8")))?.split("\n") ?? [];
  if (stamp === stampOf(known)) return;

  const began = Date.now();
  const entryPoints = { [name]: `src/${name}/main.ts` };
  const { outputFiles, metafile } = await build({ entryPoints, ...options, write: false, metafile: true });
  const first = alwaysLoaded(metafile, `dist/${name}.cjs`);
  const made = await Promise.all(
    outputFiles.map(async (file) =>
      file.path.endsWith(".cjs")
        ? precompile(file.path, file.text, { bytecode: first.has(relative(root, file.path)) })
        : [file],
    ),
  );
  const files = made.flat();
  const isEntry = (path: string): number => Number(!/-[A-Z0-9]{8}\.[mc]?js/.test(basename(path)));
  // A command that starts during a build must find whole files, and its chunks before the program that names them.
  for (const { path, contents } of files.toSorted((a, b) => isEntry(a.path) - isEntry(b.path))) {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(`${path}.${process.pid}`, contents);
    await rename(`${path}.${process.pid}`, path);
  }

  const inputs = [...BUILDERS, ...Object.keys(metafile.inputs)];
  const editedMeanwhile = (path: string): boolean =>
    (statSync(resolve(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0) >= began;
  if (inputs.some(editedMeanwhile)) return;
  const paths = [...inputs, ...files.map(({ path }) => relative(root, path))];
  await mkdir(stamps, { recursive: true });
  await writeFile(stampFile, [stampOf(paths), ...paths].join("\n"));
}

await Promise.all(Object.entries(programs).map(([name, options]) => bundle(name, options)));
await bundle("launcher", { ...shared, entryPoints: { cli: "src/start/launcher.ts" } });

for (const file of RECIPE_FILES) {
  const path = join(root, "dist", RECIPE_DIRECTORY, file);
  await mkdir(dirname(path), { recursive: true });
  await copyFile(join(root, file), `${path}.${process.pid}`);
  await rename(`${path}.${process.pid}`, path);
}
