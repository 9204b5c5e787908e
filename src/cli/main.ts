import { registerOperatorCommands } from "./operator/commands.ts";
import { buildProgram } from "./program.ts";
import { runProgram } from "./run-program.ts";

// A script cannot await. This is Node's code for a module whose wait never ends, which must not pass for success.
const unfinished = (): void => void (process.exitCode ??= 13);
process.once("beforeExit", unfinished);
void runProgram(buildProgram({ registerOperatorCommands, upTo: process.argv[2] })).then(() =>
  process.off("beforeExit", unfinished),
);
