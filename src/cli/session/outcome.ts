import type { Command, CommandInfo, OutputOptions } from "@berth/sdk";
import { formatSize } from "../../contract/units.ts";
import { EXIT } from "../failure.ts";
import { ago } from "../text/cells.ts";
import { note, write } from "../text/print.ts";

/**
 * Copies a command's output, byte for byte, to this process's stdout and stderr. A log is bounded by a cut in its middle,
 * so one at its end means that the rest cannot be read.
 */
export async function copyOutput(
  command: Command,
  options: OutputOptions,
  observe?: (data: Uint8Array) => void,
): Promise<{ lacksEnd: boolean }> {
  let cut = 0;
  for await (const chunk of command.output(options)) {
    observe?.(chunk.data);
    if (cut > 0) note(`berth: ${formatSize(cut)} of output was dropped here to bound the log`);
    cut = chunk.cut;
    if (cut === 0) await write(process[chunk.stream], chunk.data);
  }
  if (cut > 0)
    note(`berth: the last ${formatSize(cut)} of output has expired, or is on a lost host until that returns`);
  return { lacksEnd: cut > 0 };
}

/** Says what a command's exit code does not, and returns the code to exit with. */
export function reportEnd({ state, exitCode, reason, timedOut, once, failedBefore }: CommandInfo): number {
  if (state === "interrupted") note(`berth: the command was interrupted${reason ? `: ${reason}` : ""}`);
  else if (reason) note(`berth: ${reason}`);
  else if (timedOut) note("berth: the command timed out");
  if (state === "interrupted" && once)
    note(`berth: the outcome of ${JSON.stringify(once)} is unknown; see \`berth task settle\``);
  if (failedBefore) {
    const { times, lastAt, machineName } = failedBefore;
    const often = times === 1 ? "once," : `${times} times, last`;
    note(`berth: this has already failed the same way in this task: ${often} ${ago(lastAt)} in ${machineName}`);
  }
  return exitCode ?? EXIT.berthFailed;
}
