import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { withoutCredentials } from "./debian/mirrors.ts";

export const CLEAN_ENVIRONMENT: NodeJS.ProcessEnv = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => /^(https?|no)_proxy$/i.test(name))),
  PATH: "/usr/sbin:/usr/bin:/sbin:/bin",
  LC_ALL: "C.UTF-8",
};

export interface Contained {
  env: NodeJS.ProcessEnv;
  input?: string | undefined;
  signal?: AbortSignal | undefined;
  onLine?: (line: string) => void;
  /** The part of a line that a failure should quote, if any. */
  errorIn: (line: string) => string | undefined;
}

/** Runs a program to its end. If this process dies first, so do the program and its children, and their mounts go too. */
export async function runContained(name: string, argv: string[], job: Contained): Promise<void> {
  job.signal?.throwIfAborted();
  const contained = ["--pdeathsig", "KILL", "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const child = spawn("setpriv", [...contained, ...argv], { env: job.env, cwd: "/" });
  const kill = () => child.kill("SIGKILL");
  job.signal?.addEventListener("abort", kill);
  // If it exits without reading, its exit code tells the story.
  child.stdin.on("error", () => child.stdin.destroy()).end(job.input);

  const errors = new Set<string>();
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (raw) => {
      const line = withoutCredentials(raw);
      const error = /^(unshare|setpriv|mount|chroot): /.test(line) ? line : job.errorIn(line);
      if (error && errors.size < 4) errors.add(error.slice(0, 1000));
      job.onLine?.(line);
    });
  }
  const [code, signal] = await once(child, "close").finally(() => job.signal?.removeEventListener("abort", kill));
  job.signal?.throwIfAborted();
  if (code !== 0) throw new Error([`${name} failed (${signal ?? `exit ${code}`})`, ...errors].join("\n  "));
}
