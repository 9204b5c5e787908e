import { BerthError } from "../../../contract/errors.ts";
import { GiB } from "../../../contract/units.ts";
import { bootstrap } from "../debian/build.ts";
import { DEBIAN, UBUNTU } from "../debian/distributions.ts";
import { BASE_IMAGE } from "../store.ts";
import { agents } from "./agents.ts";
import { desktop } from "./desktop.ts";
import type { Recipe } from "./recipe.ts";

/** Only a build gives an image one of these names: the host runs programs from such images, and so must trust them. */
export const RECIPES: Record<string, Recipe> = {
  [BASE_IMAGE]: { summary: "the base image", bytes: 2 * GiB, make: (build) => bootstrap(DEBIAN, build) },
  "ubuntu-24.04": { summary: "the same tools on Ubuntu", bytes: 2 * GiB, make: (build) => bootstrap(UBUNTU, build) },
  agents,
  desktop,
};

export function recipeNamed(name: string): Recipe {
  const recipe = Object.hasOwn(RECIPES, name) ? RECIPES[name] : undefined;
  if (recipe) return recipe;
  throw new BerthError("not_found", `there is no recipe ${JSON.stringify(name)}`, {
    hint: `the recipes are ${Object.keys(RECIPES).join(", ")}; bring any other image with \`berth image pull\` or \`berth image import\``,
    field: "recipe",
  });
}
