import { reportFailure } from "./failure.ts";
import { buildProgram } from "./program.ts";

// Each write reports its own failure, to whoever awaits it.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => stream.destroy());

try {
  await buildProgram().parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error);
}
