import type { Argument, Command, Option } from "commander";
import { registerOperatorCommands } from "../../src/cli/operator/commands.ts";
import { buildProgram } from "../../src/cli/program.ts";
import { HOST_FLAGS, SERVE_FLAGS } from "../../src/server/flags.ts";
import { type Member, optional, type Thing } from "./list.ts";

/** These two commands pass their flags on to the process that reads them. */
const PASSED_ON: Record<string, object> = { "berth serve": SERVE_FLAGS, "berth host": HOST_FLAGS };

function withChoices(name: string, required: boolean, { argChoices = [] }: Argument | Option): Member[] {
  return [[name, required], ...argChoices.map((choice) => optional(`${name}=${choice}`))];
}

function thingsOf(command: Command, name: string): Thing[] {
  const members = [
    ...command.registeredArguments.flatMap((each, index) => withChoices(`#${index + 1}`, each.required, each)),
    ...command.options.flatMap((option) =>
      [option.short, option.long].flatMap((flag) => (flag ? withChoices(flag, option.mandatory, option) : [])),
    ),
    ...Object.keys(PASSED_ON[name] ?? {}).map((flag) => optional(`--${flag}`)),
  ];
  return [[name, members], ...command.commands.flatMap((child) => thingsOf(child, `${name} ${child.name()}`))];
}

/** Hidden commands and flags count too: units, completion scripts and SSH configurations hold them. */
export function commandLineSurface(): Thing[] {
  return thingsOf(buildProgram({ registerOperatorCommands }), "berth");
}
