// The list of what is public: how it is written down, and which changes to it would break a user's program.
import { join } from "node:path";

/**
 * Each thing, such as a route or a command, with its members. A member of a member follows a dot, `=` gives one of its
 * values, and `#1` is a first argument. True marks what a caller must give.
 */
export type Surface = Map<string, Map<string, boolean>>;
export type Member = [name: string, required: boolean];
export type Thing = [name: string, members: Member[]];

export const LIST = join(import.meta.dirname, "../../test/surface/released.txt");
const HEADING = `# What programs may rely on. \`scripts/node scripts/write-surface.ts\` adds to it, and nothing is ever taken out.
# A line is THING: MEMBERS. "!" marks what a caller must give, "=" a value, and "#1" a first argument.
`;

export const optional = (name: string): Member => [name, false];

export function surfaceOf(things: Thing[]): Surface {
  return new Map(things.map(([name, members]) => [name, new Map(members)]));
}

export function parse(text: string): Surface {
  const lines = text.split("\n").filter((line) => line !== "" && !line.startsWith("#"));
  return surfaceOf(
    lines.map((line) => {
      const [name = "", members = ""] = line.split(/:(?: |$)/);
      const words = members.split(" ").filter(Boolean);
      return [name, words.map((word) => [word.replace(/!$/, ""), word.endsWith("!")])];
    }),
  );
}

export function format(surface: Surface): string {
  const lines = [...surface].map(([name, members]) => {
    const words = [...members].map(([member, required]) => (required ? `${member}!` : member));
    return [`${name}:`, ...words.sort()].join(" ");
  });
  return `${HEADING}${lines.sort().join("\n")}\n`;
}

/** How `present` would break a program that was written against `released`. */
export function breaks(released: Surface, present: Surface): string[] {
  return [...released].flatMap(([name, promised]) => {
    const members = present.get(name);
    if (!members) return [`${name} is gone`];
    const gone = [...promised.keys()].filter((member) => !members.has(member));
    // What a new option requires of its own members is asked of no earlier program.
    const isReached = (member: string) => !member.includes(".") || promised.has(member.replace(/\.[^.]*$/, ""));
    const demanded = [...members].filter(
      ([member, required]) => required && !promised.get(member) && isReached(member),
    );
    return [
      ...gone.map((member) => `${name}: ${member} is gone`),
      ...demanded.map(([member]) => `${name}: ${member} has become required`),
    ];
  });
}
