import { type Command, Option } from "commander";
import type { EvalFlags } from "../eval.ts";
import { exitingAsCommand } from "../failure.ts";
import { addItem, addVariable, examples, JSON_FLAG } from "../flags.ts";

export function registerEval(program: Command): void {
  program
    .command("eval")
    .description("run Bash or TypeScript with no machine")
    .addOption(new Option("--bash <code>", "a Bash script, or - to read it from stdin").conflicts("ts"))
    .option("--ts <code>", "TypeScript, whose last expression is printed, or - to read it from stdin")
    .option("-f, --file <[NAME=]PATH>", "give it this file or directory (repeatable)", addItem)
    .option("-o, --out <directory>", "save the files that it added or changed here")
    .option("-i, --interactive", "pass stdin to it")
    .option("-e <K=V>", "set a variable (repeatable)", addVariable)
    .option("--timeout <duration>", "end it after this long (default: 10s)")
    .option("--memory <size>", "the memory that it may use (default: 128M)")
    .option("--allow <rule>", "let it reach [METHOD ]HOST[:PORT][/PATH] (repeatable)", addItem)
    .option("--deny <rule>", "forbid this, whatever allows it (repeatable)", addItem)
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples(
        "berth eval --ts '[1, 2, 3].map((n: number) => n * n)'",
        "berth eval --file orders.json --out . --bash 'jq .total orders.json > total'",
      ),
    )
    .action(exitingAsCommand(async (flags: EvalFlags) => (await import("../eval.ts")).evaluate(flags)));
}
