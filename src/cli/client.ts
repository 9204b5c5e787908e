import { Berth, type BerthOptions } from "@berth/sdk";
import type { Command } from "commander";

let project: string | undefined;
let defaults: BerthOptions = {};

export function useDefaults(options: BerthOptions): void {
  defaults = options;
}

/** `--project` is taken before or after any command's name. */
export function acceptProject(command: Command): void {
  command.option("--project <name>", "act in this project, as the operator (or set BERTH_PROJECT)");
  command.on("option:project", (name: string) => {
    project = name;
  });
}

export function connect(options: BerthOptions = {}): Berth {
  return new Berth({ ...defaults, project, ...options });
}
