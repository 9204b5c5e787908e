// What could come next on a command line. The program's own commands and flags are the only list.
import type { Command, Option } from "commander";

/** Things whose names the server knows. */
export type Noun = "machine" | "image" | "environment" | "secret";

const NOUNS: Record<string, Noun> = {
  machine: "machine",
  image: "image",
  environment: "environment",
  "--image": "image",
  "--env environment": "environment",
  "--secret": "secret",
};

function valuesOf(option: Option): string[] | Noun {
  const placeholder = /<(\w+)>/.exec(option.flags)?.[1];
  return option.argChoices ?? NOUNS[option.long ?? ""] ?? NOUNS[`${option.long} ${placeholder}`] ?? [];
}

/** `words` follow the program's name, and the last is the one being typed. With no candidates, a shell offers files. */
export function candidatesFor(program: Command, words: string[]): string[] | Noun {
  let [command, operands] = [program, 0];
  let awaiting: Option | undefined;
  for (const word of words.slice(0, -1)) {
    const inner =
      operands === 0 ? command.commands.find((each) => [each.name(), ...each.aliases()].includes(word)) : undefined;
    if (awaiting) awaiting = undefined;
    else if (word === "--") return [];
    else if (word.startsWith("-"))
      awaiting = command.options.find(({ long, short, required }) => required && [long, short].includes(word));
    else if (inner) command = inner;
    else operands++;
  }
  if (awaiting) return valuesOf(awaiting);
  const help = command.createHelp();
  if (words.at(-1)?.startsWith("-"))
    return help.visibleOptions(command).flatMap(({ long, short }) => long ?? short ?? []);

  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operands] ?? (last?.variadic ? last : undefined);
  const names = operands === 0 ? help.visibleCommands(command).map((each) => each.name()) : [];
  return names.length > 0 ? names : (argument?.argChoices ?? NOUNS[argument?.name() ?? ""] ?? []);
}
