import { StartCommand } from "../../contract/api/commands.ts";
import { BUSYBOX } from "../../contract/guest/layout.ts";
import { parseInput } from "../../contract/parse.ts";
import type { Caller } from "../access/caller.ts";
import { startOwnCommand } from "../commands/own.ts";
import type { CommandRow } from "../commands/rows.ts";
import type { Core } from "../core.ts";
import { reach } from "../machines/reach.ts";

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

export interface Search {
  path: string;
  /** As for `grep -E`. If it is empty, the files are listed. */
  pattern: string;
  glob: string;
  ignoreCase?: boolean | undefined;
  /** Seconds. */
  timeout: number;
}

/** Starts the command that prints what is found. The caller chooses no program, so the `read` scope is enough. */
export async function startSearch(core: Core, caller: Caller, reference: string, search: Search): Promise<CommandRow> {
  const { path, pattern, glob, ignoreCase, timeout } = search;
  // find would take `-delete` for an action.
  const root = /^[./]/.test(path) ? path : `./${path}`;
  const argv = [BUSYBOX, "sh", "-c", SEARCH, "search", root, pattern, ignoreCase ? "-i" : "", ...testsFor(glob)];
  parseInput(StartCommand, { argv }, { subject: "the search", hint: "shorten it, and leave out NULs" });
  using here = await reach(core, caller, reference, "read");
  return await startOwnCommand(core, caller, here.machine, { argv, why: "search", timeout });
}
