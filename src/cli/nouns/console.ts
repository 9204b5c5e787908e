import type { Command } from "commander";
import { connect } from "../client.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { openConsole } from "../open-console.ts";

export function registerConsole(program: Command): void {
  program
    .command("console")
    .description("open the web console, signed in with this key's rights")
    .argument("[machine]", "open at this machine")
    .option("--no-open", "only print the link")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth console", "berth console dev"))
    .action(async (machine: string | undefined, flags: JsonFlag & { open: boolean }) => {
      const berth = connect();
      const page = machine === undefined ? "" : `machines/${(await berth.machines.get(machine)).id}`;
      await openConsole(berth, page, flags);
    });
}
