import type { CommandResult, Exec } from "../../contract/api/commands.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import type { Caller } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { resultOf } from "./output.ts";
import { startCommand } from "./start.ts";

function decode({ stdin, encoding }: Exec): Buffer | undefined {
  if (stdin === undefined) return undefined;
  const bytes = Buffer.from(stdin, encoding);
  // Node skips what is not base64 in silence.
  if (encoding === "utf8" || bytes.toString("base64").replace(/=+$/, "") === stdin.replace(/=+$/, "")) return bytes;
  throw new BerthError("invalid_argument", "stdin must be base64, as encoding says", {
    hint: "encode it, or use utf8",
    field: "stdin",
  });
}

/** Runs a command to its end. If the caller goes away, the command carries on. */
export async function exec(
  core: Core,
  caller: Caller,
  reference: string,
  input: Exec,
  signal?: AbortSignal,
): Promise<CommandResult> {
  const data = decode(input);
  const { row } = await startCommand(core, caller, reference, { ...input, stdin: data });
  if (data && row.state === "running") {
    // A repeat sends it again, in case the first try was cut off. The agent drops what it already has.
    const boot = { machineId: row.machineId, generation: row.generation };
    const sent = core.host.commands
      .input(boot, row.id, { data, close: true, from: { writer: "exec", offset: 0 } })
      .catch((error: unknown) => {
        // The command, or its machine, ended first.
        if (!hasCode(error, "not_found", "unavailable")) throw error;
      });
    inBackground(core, "write a command's input", sent);
  }
  return resultOf(core, row, input, signal);
}
