import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  GENERATED_FOLDERS,
  generatedFiles,
  PACKAGE,
  pythonFilesIn,
  REGENERATE,
} from "../../scripts/python-sdk/generate.ts";
import { AS_WRITTEN, pytest } from "./pytest.ts";

test("the Python SDK's generated files are current", () => {
  const wanted = generatedFiles();
  const found = GENERATED_FOLDERS.flatMap((folder) => pythonFilesIn(folder).map((name) => `${folder}/${name}`));
  const stale = [...new Set([...found, ...Object.keys(wanted)])].filter(
    (path) => !found.includes(path) || readFileSync(join(PACKAGE, path), "utf8") !== wanted[path],
  );
  expect(stale, `run \`${REGENERATE}\`, and commit what it writes`).toEqual([]);
});

pytest("plain", AS_WRITTEN);
