import { defineConfig } from "vitest/config";
import { Suite } from "./debian-root.ts";

const root = new URL("../..", import.meta.url).pathname;
const alias = { "@berth/sdk": `${root}sdk/typescript/src/index.ts` };
const LIMIT_MS = 15 * 60_000;

export default defineConfig({
  root,
  test: {
    reporters: ["verbose"],
    maxWorkers: 1,
    projects: Suite.options.map((name) => ({
      root,
      resolve: { alias },
      test: {
        name,
        env: { STOCK_SUITE: name },
        include: ["test/stock-host/*.slow.ts"],
        testTimeout: LIMIT_MS,
        hookTimeout: LIMIT_MS,
      },
    })),
  },
});
