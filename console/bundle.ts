import type { BuildOptions } from "esbuild";

/** How scripts/build.ts builds the console. It is split, so that the terminal and the desktop load when opened. */
export const consoleBundle: BuildOptions = {
  platform: "browser",
  target: ["chrome123", "firefox128", "safari17.5"],
  entryPoints: { main: "console/src/main.tsx", icon: "console/src/icon.svg" },
  outdir: "dist/console",
  splitting: true,
  minify: true,
  loader: { ".svg": "copy", ".woff2": "file" },
  inject: ["console/src/api/buffer.ts"],
  // The SDK loads these only to reach the disk and the ports of the computer that it runs on.
  external: ["./sdk/typescript/src/local/*"],
};
