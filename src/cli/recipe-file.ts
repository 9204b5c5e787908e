import { readFile, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Recipe } from "@berth/sdk";
import { LocalRecipe } from "../contract/api/recipes.ts";
import { BerthError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import { FLAG_SPELLINGS } from "../contract/recipe-schema.ts";
import { messageOf, unless } from "../lib/system-errors.ts";
import { readYaml } from "../lib/yaml-file.ts";

export interface RecipeFile {
  recipe: Recipe;
  /** Where its sources are looked for. */
  directory: string;
  /** Puts the line before the message of an error that names a field of the recipe. */
  locate: (error: unknown) => unknown;
}

export function parseRecipe(bytes: Uint8Array, path: string): RecipeFile {
  const { values, placeOf } = readYaml(bytes, path, LocalRecipe, FLAG_SPELLINGS);
  function locate(error: unknown): unknown {
    if (!(error instanceof Error && "field" in error && typeof error.field === "string")) return error;
    const named = error.field.replace(/^recipe\./, "");
    // An error about a rule or a secret names the list, and quotes the item.
    const list: unknown = Object(values)[named];
    const index = Array.isArray(list) ? list.findIndex((item) => error.message.includes(JSON.stringify(item))) : -1;
    const field = index < 0 ? named : `${named}.${index}`;
    return Object.assign(error, { message: `${placeOf(field)}: ${error.message.replace(/^recipe\./, "")}` });
  }
  try {
    parseInput(LocalRecipe, values, { subject: path, hint: "correct that; `berth env schema` describes every key" });
  } catch (error) {
    throw locate(error);
  }
  // As it was written, since the server reads sizes, rules and packages for itself.
  return { recipe: values as Recipe, directory: dirname(path), locate };
}

async function find(given: string): Promise<string> {
  if (!(await unless("ENOENT", stat(given)))?.isDirectory()) return given;
  const other = join(given, "berth.yml");
  const usual = join(given, "berth.yaml");
  return !(await unless("ENOENT", stat(usual))) && (await unless("ENOENT", stat(other))) ? other : usual;
}

/** `given` is the file, or its directory. */
export async function readRecipe(given: string): Promise<RecipeFile> {
  const path = await find(given);
  const bytes = await readFile(path).catch((cause: unknown) => {
    throw new BerthError("not_found", `cannot read ${path}: ${messageOf(cause).replace(/^\w+: |, .*/g, "")}`, {
      hint: "name the recipe: berth env build FILE",
      cause,
    });
  });
  return parseRecipe(bytes, path);
}
