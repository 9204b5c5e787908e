import { defineConfig } from "vitest/config";

const alias = { "@berth/sdk": new URL("./sdk/typescript/src/index.ts", import.meta.url).pathname };
const slow = { testTimeout: 180_000, hookTimeout: 180_000 };
const EMULATED = "test/conformance/microvm.test.ts";

export default defineConfig({
  test: {
    projects: [
      // Beside the code that they test. They boot no machine.
      { resolve: { alias }, test: { name: "unit", include: ["{src,sdk,console}/**/*.test.ts"], testTimeout: 30_000 } },
      {
        resolve: { alias },
        test: { name: "machines", include: ["test/**/*.test.ts"], exclude: ["test/mirrors/**", EMULATED], ...slow },
      },
      // The longest file, which scripts/test starts first.
      { resolve: { alias }, test: { name: "emulated", include: [EMULATED], ...slow } },
      // Too long for CI.
      { resolve: { alias }, test: { name: "uploads", include: ["test/objects/*.slow.ts"], ...slow } },
      {
        resolve: { alias },
        test: { name: "fleet", include: ["test/fleet/*.slow.ts"], fileParallelism: false, ...slow },
      },
      // These reach the host's package mirrors, so they run outside the network namespace.
      { resolve: { alias }, test: { name: "mirrors", include: ["test/mirrors/*.test.ts"], ...slow } },
      // As those, but too long for CI.
      { resolve: { alias }, test: { name: "slow", include: ["test/mirrors/*.slow.ts"], ...slow } },
    ],
  },
});
