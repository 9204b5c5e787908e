import { z } from "zod";
import { BerthError } from "../../../contract/errors.ts";
import { startSearch } from "../../../core/files/search.ts";
import { describeCommand, LONGEST_WAIT } from "../command-output.ts";
import { tool } from "../tool.ts";
import { machine, path } from "./arguments.ts";

export const searchTool = tool({
  name: "search",
  description: "Find lines that match a pattern, or without one, files by name. It skips .git and node_modules.",
  readOnly: true,
  input: z.object({
    machine,
    pattern: z.string().default("").describe("An extended regular expression, as for grep -E."),
    path: path.default("."),
    name: z.string().default("*").describe("Only files that match this, such as *.ts or src/**/*.{ts,js}."),
    ignoreCase: z.boolean().optional(),
  }),
  async run({ machine: reference, pattern, path: place, name, ignoreCase }, context) {
    // grep takes it for the letter, and would say that nothing matches.
    if (/\\d/i.test(pattern.replaceAll("\\\\", "")))
      throw new BerthError("invalid_argument", String.raw`grep -E has no \d or \D`, { hint: "use [0-9] or [^0-9]" });
    const search = { path: place, pattern, glob: name, ignoreCase, timeout: LONGEST_WAIT };
    const { id } = await startSearch(context.core, context.caller, reference, search);
    const { command, status, output } = await describeCommand(context, id, { wait: LONGEST_WAIT + 5, fromHead: true });
    return command.exitCode === 0 ? output || "no match" : `${status}\n${output}`;
  },
});
