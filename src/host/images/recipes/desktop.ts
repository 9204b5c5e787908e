import { DESKTOP_PACKAGES } from "../../../contract/guest/desktop.ts";
import { GiB } from "../../../contract/units.ts";
import { BASE_IMAGE } from "../store.ts";
import type { Recipe } from "./recipe.ts";
import { aptInstall } from "./steps.ts";

/** Programs only. Their settings come with `src/desktop`, and so follow the server's version and not the image's. */
export const desktop: Recipe = {
  summary: "the base image with a window manager, a terminal and Chromium",
  from: BASE_IMAGE,
  bytes: 2 * GiB,
  async make(build) {
    build.onProgress("installing the desktop");
    await aptInstall(build, DESKTOP_PACKAGES);
  },
};
