import { BUNDLED_KEYS } from "../debian/keyring.ts";

export const FETCH_NODE = "scripts/fetch-node";

/** What builds read besides code. The server runs without its clone, so these are copied into `dist/RECIPE_DIRECTORY`. */
export const RECIPE_FILES = [FETCH_NODE, BUNDLED_KEYS];
export const RECIPE_DIRECTORY = "recipes";
