// Writes the Python SDK's generated files again. A test fails until this is run after a change to the API or to _async.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GENERATED_FOLDERS, generatedFiles, PACKAGE } from "./python-sdk/generate.ts";

const files = generatedFiles();
for (const folder of GENERATED_FOLDERS) {
  rmSync(join(PACKAGE, folder), { recursive: true, force: true });
  mkdirSync(join(PACKAGE, folder));
}
for (const [path, text] of Object.entries(files)) writeFileSync(join(PACKAGE, path), text);
