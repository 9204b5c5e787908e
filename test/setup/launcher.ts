import { execFile } from "node:child_process";
import { join } from "node:path";
import type { Home } from "../../src/lib/home.ts";

export const CLONE = join(import.meta.dirname, "../..");

/** Root's, for this home. Whoever ran the tests through sudo must not be logged in to it. */
export function environmentFor(home: Home): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(SUDO|BERTH)_/.test(name));
  return { ...Object.fromEntries(inherited), BERTH_HOME: home.root };
}

export function outcome(program: string, args: string[], env: NodeJS.ProcessEnv) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(program, args, { env }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

export const berth = (home: Home, ...args: string[]) => outcome(join(CLONE, "berth"), args, environmentFor(home));
