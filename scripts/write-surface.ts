// Adds what has become public to test/surface/released.txt. It refuses to record a change that would break a program.
import { readFileSync, writeFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { breaks, format, LIST, parse } from "./surface/list.ts";

// The command line imports the SDK by its name, which would lead to a build that may be old.
const sdk = import.meta.resolve("../sdk/typescript/src/index.ts");
registerHooks({ resolve: (name, context, next) => next(name === "@berth/sdk" ? sdk : name, context) });
const { presentSurface } = await import("./surface/present.ts");

const present = presentSurface();
const broken = breaks(parse(readFileSync(LIST, "utf8")), present);
if (broken.length === 0) writeFileSync(LIST, format(present));
else {
  console.error(`${broken.join("\n")}\nhint: keep what was released as it was, and add the new form beside it`);
  process.exitCode = 1;
}
