// For the build: turns a bundled module into a script and its bytecode. Node has no way to load a module from bytecode
// that was made ahead of time, and its loader of modules is itself slow to start.
import { hash } from "node:crypto";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { type Metafile, transform } from "esbuild";
import { bytecodePath, digestLine, wrapped } from "./compiled.ts";

export interface BuiltFile {
  path: string;
  contents: string | Uint8Array;
}

function bytecodeOf(source: string): Buffer {
  // Every function, and not only those that run at once. V8 refuses what was saved under other flags, so it is set back first.
  setFlagsFromString("--no-lazy");
  const script = new Script(wrapped(source));
  setFlagsFromString("--lazy");
  return script.createCachedData();
}

/** The outputs that `entry` loads on every run. Only those get bytecode, which is twice the size of its script. */
export function alwaysLoaded({ outputs }: Metafile, entry: string): Set<string> {
  const paths = new Set([entry]);
  for (const path of paths)
    for (const each of outputs[path]?.imports ?? []) if (each.kind === "import-statement") paths.add(each.path);
  return paths;
}

export async function precompile(path: string, module: string, options: { bytecode: boolean }): Promise<BuiltFile[]> {
  const ownUrl = 'const __ownUrl = require("node:url").pathToFileURL(__filename).href;';
  const { code } = await transform(module, {
    sourcefile: path.replace(/\.cjs$/, ".js"),
    format: "cjs",
    target: "node24",
    supported: { "dynamic-import": false },
    define: { "import.meta.dirname": "__dirname", "import.meta.url": "__ownUrl" },
    logOverride: { "empty-import-meta": "error" },
    // The bundler heads each module with its path, and this step drops comments.
    footer: (module.match(/^\/\/ \S+\.[cm]?[jt]s$/gm) ?? []).join("\n"),
    banner: `"use strict";${module.includes("import.meta.url") ? ownUrl : ""}`,
  });
  const head = digestLine(hash("sha256", code));
  const script = { path, contents: head + code };
  if (!options.bytecode) return [script];
  return [{ path: bytecodePath(path), contents: Buffer.concat([Buffer.from(head), bytecodeOf(head + code)]) }, script];
}
