import type { Command } from "commander";
import { reportFailure } from "./failure.ts";

export async function runProgram(program: Command): Promise<void> {
  // Each write reports its own failure, to whoever awaits it.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => stream.destroy());
  try {
    await program.parseAsync(process.argv.slice(2), { from: "user" });
  } catch (error) {
    process.exitCode = reportFailure(error);
  }
}
