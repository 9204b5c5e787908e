import * as fc from "fast-check";
import { expect, test } from "vitest";
import { commandIn } from "./shell-lines.ts";

const line = fc.string({ unit: fc.constantFrom(..."ab '\"\\\n$&)".split(""), " && eval "), minLength: 1 });

test("a command comes out of its agent's wrapper as it went in, and another line is left alone", async () => {
  await fc.assert(
    fc.property(line, (command) => {
      const quoted = `'${command.replaceAll("'", `'"'"'`)}'`;
      const claude = `source /root/.claude/shell-snapshots/s.sh || true && eval ${quoted} < /dev/null && pwd -P >| /tmp/cwd`;
      const gemini = `shopt -u promptvars nullglob\n(\n  trap 'jobs' EXIT\n${command}\n)\n__code=$?\nexit $__code`;
      expect([claude, gemini, command].map(commandIn)).toEqual([command, command, command]);
    }),
    { seed: 8 },
  );
});
