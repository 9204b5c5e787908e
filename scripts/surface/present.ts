import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { commandLineSurface } from "./command-line.ts";
import { type Surface, surfaceOf, type Thing } from "./list.ts";
import { fileSurface, httpSurface, mcpSurface } from "./schemas.ts";
import { typescriptSurface } from "./typescript-sdk.ts";

const ROOT = join(import.meta.dirname, "../..");

function pythonSurface(): Thing[] {
  const python = join(ROOT, ".venv/bin/python");
  if (!existsSync(python)) throw new Error("there is no Python to read its SDK with: run scripts/prepare-python");
  const env = { PYTHONPATH: join(ROOT, "sdk/python/src") };
  const printed = execFileSync(python, [join(import.meta.dirname, "python_sdk.py")], { env, encoding: "utf8" });
  return JSON.parse(printed) as Thing[];
}

/** What is public in this clone's code. */
export function presentSurface(): Surface {
  const areas = [httpSurface, mcpSurface, fileSurface, commandLineSurface, typescriptSurface, pythonSurface];
  return surfaceOf(areas.flatMap((area) => area()));
}
