// Writes schemas/berth.schema.json again. A test fails until this is run after a change to what `create` takes.
import { execFileSync } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { recipeSchema } from "../src/contract/recipe-schema.ts";

const root = join(import.meta.dirname, "..");
const path = "schemas/berth.schema.json";
await writeFile(join(root, path), JSON.stringify(recipeSchema()));
execFileSync(join(root, "node_modules/.bin/biome"), ["format", "--write", path], { cwd: root });
