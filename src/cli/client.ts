import { Berth, type BerthError, type BerthOptions, ConnectionError } from "@berth/sdk";
import type { Command } from "commander";
import { note } from "./text/print.ts";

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

const QUIET_MS = 2000;
const firstHeard = new Map<string, number>();

/** Says once what the server is waiting for, if that lasts. A restart of the server itself passes in silence. */
function onRetry(error: BerthError): void {
  if (error instanceof ConnectionError) return;
  const since = firstHeard.get(error.message) ?? performance.now();
  const isDue = performance.now() - since >= QUIET_MS;
  firstHeard.set(error.message, isDue ? Number.POSITIVE_INFINITY : since);
  if (isDue) note(`berth: still trying: ${error.message}`);
}

export function connect(options: BerthOptions = {}): Berth {
  return new Berth({ ...defaults, project, ...options, retry: { onRetry, ...defaults.retry, ...options.retry } });
}
