import type { CommandInfo, Labels } from "@berth/sdk";
import { formatDuration } from "../../contract/units.ts";
import { shellWord } from "../../lib/shell-word.ts";

const between = (from: number, to: number) => formatDuration(Math.max(1, Math.round((to - from) / 1000)));

export const ago = (time: string) => `${between(Date.parse(time), Date.now())} ago`;

export const until = (time: string | null) => time && `in ${between(Date.now(), Date.parse(time))}`;

export function labelsCell(labels: Labels): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}

export function commandCell({ argv, shell }: Pick<CommandInfo, "argv" | "shell">): string {
  return shortened(argv?.map(shellWord).join(" ") ?? shell ?? "(login shell)");
}

export function shortened(line: string): string {
  return line.length > 80 ? `${line.slice(0, 77).toWellFormed()}...` : line;
}
