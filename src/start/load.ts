// Runs the scripts that the build has compiled. Node's own loader would look for packages, and compile each again.
import { bytecodePath, DIGEST_BYTES, wrapped } from "./compiled.ts";

// Imported as modules, these would load all that they load only on demand.
const { existsSync, readFileSync } = process.getBuiltinModule("node:fs");
const paths = process.getBuiltinModule("node:path");
const { Script } = process.getBuiltinModule("node:vm");

type Wrapper = (exports: unknown, require: unknown, module: unknown, file: string, directory: string) => void;

const loaded = new Map<string, { exports: unknown }>();

function compile(path: string): InstanceType<typeof Script> {
  const source = readFileSync(path, "utf8");
  const stored = existsSync(bytecodePath(path)) ? readFileSync(bytecodePath(path)) : undefined;
  const fits = stored?.toString("utf8", 0, DIGEST_BYTES) === source.slice(0, DIGEST_BYTES);
  return new Script(wrapped(source), { filename: path, cachedData: fits ? stored.subarray(DIGEST_BYTES) : undefined });
}

export function load(path: string): unknown {
  const known = loaded.get(path);
  if (known) return known.exports;
  const module = { exports: {} };
  loaded.set(path, module);
  const require = (name: string): unknown =>
    name.startsWith(".")
      ? load(paths.join(paths.dirname(path), name))
      : (process.getBuiltinModule(name) ?? process.getBuiltinModule("node:module").createRequire(path)(name));
  (compile(path).runInThisContext() as Wrapper)(module.exports, require, module, path, paths.dirname(path));
  return module.exports;
}
