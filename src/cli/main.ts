import { registerOperatorCommands } from "./operator/commands.ts";
import { buildProgram } from "./program.ts";
import { runProgram } from "./run-program.ts";

await runProgram(buildProgram({ registerOperatorCommands }));
