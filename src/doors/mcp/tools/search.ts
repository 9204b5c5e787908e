import { z } from "zod";
import { Exec } from "../../../contract/api/commands.ts";
import { BerthError } from "../../../contract/errors.ts";
import { BUSYBOX } from "../../../contract/guest/layout.ts";
import { exec } from "../../../core/commands/exec.ts";
import { describeCommand, LONGEST_WAIT } from "../command-output.ts";
import { checked, tool } from "../tool.ts";
import { machine, path } from "./arguments.ts";

/** It works in any image, by the tools that Berth brings. The arguments are the path, the pattern, a flag and find's tests. */
const SEARCH = `[ -e "$1" ] || { echo "there is no $1"; exit 2; }
root=$1 pattern=$2 flag=$3 depth=0
shift 3
[ ! -d "$root" ] || depth=1
found() { ${BUSYBOX} find -H "$root" -xdev -mindepth "$depth" \\( -name .git -o -name node_modules \\) -prune -o -type f "$@"; }
if [ -z "$pattern" ]; then found "$@" -print; exit; fi
grep="$(${BUSYBOX} which grep || echo ${BUSYBOX} grep) -I"
said=$(echo | $grep -qE -e "$pattern" 2>&1); [ -z "$said" ] || { echo "$said"; exit 2; }
found "$@" -exec $grep $flag -nHE -e "$pattern" {} + | ${BUSYBOX} awk '{ print (length($0) > 400 ? substr($0, 1, 400) " [the line goes on]" : $0) }'`;

/** Models write globs with directories, `**` and one list in braces, none of which `find -name` would ever match. */
function testsFor(glob: string): string[] {
  const [braces = "", choices = ""] = /\{([^{}]*,[^{}]*)\}/.exec(glob) ?? [];
  const tests = choices.split(",").flatMap((choice) => {
    const one = glob.replace(braces, () => choice).replace(/^(\.?\/|\*\*\/)+/, "");
    if (!one.includes("/")) return ["-o", "-name", one];
    return [one, one.replaceAll("**/", "")].flatMap((form) => ["-o", "-path", `*/${form}`]);
  });
  return ["(", ...tests.slice(1), ")"];
}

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
    const root = /^[./]/.test(place) ? place : `./${place}`;
    const argv = [BUSYBOX, "sh", "-c", SEARCH, "search", root, pattern, ignoreCase ? "-i" : "", ...testsFor(name)];
    const request = checked(Exec, { argv, why: "search", timeout: LONGEST_WAIT, wait: 0, maxOutput: 0 });
    const { id } = await exec(context.core, context.caller, reference, request, context.signal);
    const { command, status, output } = await describeCommand(context, id, { wait: LONGEST_WAIT + 5, fromHead: true });
    return command.exitCode === 0 ? output || "no match" : `${status}\n${output}`;
  },
});
