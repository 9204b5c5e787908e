import type { Command } from "commander";
import { addItem, examples } from "../flags.ts";

export function registerMcp(program: Command): void {
  program
    .command("mcp")
    .description("serve the Model Context Protocol on stdin and stdout, for an agent's client")
    .option("--can <powers>", "also let it decide on these: network, secrets, effects", addItem)
    .option("--budget <characters>", "the size of one result (default: 8000)")
    .optionsGroup("For the machines that it creates:")
    .option("--env <environment>", "start them from an environment")
    .option("--image <image>", "start them from this image")
    .option("--isolation <tier>", "container, gvisor or microvm")
    .option("--ttl <duration>", "delete each this long after it is made")
    .option("--allow <rule>", "let them reach this (repeatable)", addItem)
    .option("--deny <rule>", "forbid this, whatever allows it (repeatable)", addItem)
    .option("--secret <[VAR=]NAME>", "let them use a secret (repeatable)", addItem)
    .option("--writes <mode>", "pass, once, ask or deny")
    .optionsGroup("Options:")
    .addHelpText("after", examples("claude mcp add berth -- berth mcp --allow @npm --allow @pip"))
    .action(async (flags: Record<string, string | string[]>) => (await import("../mcp-bridge.ts")).bridge(flags));
}
