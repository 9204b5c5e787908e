import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ERROR_STATUS } from "../../src/contract/errors.ts";
import { VERSION } from "../../src/contract/version.ts";
import { models } from "./models.ts";
import { keywords, routeTable } from "./requests.ts";
import { exported, pascal } from "./schema.ts";
import { syncTwin } from "./sync-twin.ts";

export const PACKAGE = join(import.meta.dirname, "../../sdk/python/src/berth");
export const GENERATED_FOLDERS = ["_generated_api", "_generated_sync"];
export const REGENERATE = "scripts/node scripts/write-python-sdk.ts";

export const pythonFilesIn = (folder: string): string[] =>
  readdirSync(join(PACKAGE, folder)).filter((name) => name.endsWith(".py"));

function errors(): string {
  // Python has a FileNotFoundError already, which is about this computer's files.
  const nameOf = (code: string) =>
    code === "file_not_found" ? "NoSuchFileError" : `${pascal(code).replace(/Error$/, "")}Error`;
  const codes = Object.keys(ERROR_STATUS);
  return [
    `from berth._wire.error import BerthError\n\n${exported(codes.map(nameOf))}`,
    ...codes.map((code) => `class ${nameOf(code)}(BerthError):\n    code = "${code}"`),
  ].join("\n\n\n");
}

/** Each generated file's text, by its path in the package. */
export function generatedFiles(): Record<string, string> {
  const file = (path: string, source: string, text: string) => [
    path,
    `# Generated from ${source} by \`${REGENERATE}\`. Do not edit.\n${text.trimEnd()}\n`,
  ];
  const api = {
    __init__: `VERSION = "${VERSION}"`,
    errors: errors(),
    models: models(),
    keywords: keywords(),
    routes: routeTable(),
  };
  return Object.fromEntries([
    ...Object.entries(api).map(([name, text]) => file(`_generated_api/${name}.py`, "src/contract", text)),
    ...pythonFilesIn("_async").map((name) =>
      file(`_generated_sync/${name}`, `_async/${name}`, syncTwin(readFileSync(join(PACKAGE, "_async", name), "utf8"))),
    ),
  ]);
}
