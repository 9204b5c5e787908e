import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { withoutCredentials } from "./mirrors.ts";

export interface Bootstrap {
  suite: string;
  target: string;
  options: string[];
  /** A sources.list. Without one, mmdebstrap uses its default mirror. */
  sources: string | undefined;
  onLine: (line: string) => void;
}

/** Runs mmdebstrap to its end. If this process dies first, so does the build, and its mounts go with it. */
export async function mmdebstrap(job: Bootstrap): Promise<void> {
  const contained = ["--pdeathsig", "KILL", "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
  // The sources go in on stdin: they may hold a password, and arguments are public.
  const positional = [job.suite, job.target, ...(job.sources ? ["-"] : [])];
  const command = ["mmdebstrap", "--mode=root", "--format=directory", "--verbose", ...job.options, ...positional];
  const proxies = Object.entries(process.env).filter(([name]) => /^(https?|no)_proxy$/i.test(name));
  const child = spawn("setpriv", [...contained, ...command], {
    env: { ...Object.fromEntries(proxies), PATH: "/usr/sbin:/usr/bin:/sbin:/bin", LC_ALL: "C.UTF-8" },
  });
  // If it exits without reading, its exit code tells the story.
  child.stdin.on("error", () => child.stdin.destroy()).end(job.sources);

  const errors = new Set<string>();
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (raw) => {
      const line = withoutCredentials(raw);
      if (/^(E|dpkg|unshare|setpriv): /.test(line)) errors.add(line);
      job.onLine(line);
    });
  }
  const [code, signal] = await once(child, "close");
  if (code !== 0)
    throw new Error([`mmdebstrap failed (${signal ?? `exit ${code}`})`, ...[...errors].slice(0, 4)].join("\n  "));
}

/** Follows mmdebstrap's output, and says where the build stands whenever that changes. */
export function followProgress(report: (stage: string, detail?: string) => void): (line: string) => void {
  let stage = "";
  let total = 0;
  let done = 0;
  const enter = (next: string) => {
    stage = next;
    total = done = 0;
    report(stage);
  };
  return (line) => {
    if (line.startsWith("I: running apt-get update")) return enter("reading the package lists");
    if (line.startsWith("I: downloading packages")) return enter("installing the essential packages");
    if (line.startsWith("I: installing remaining packages")) return enter("installing the other packages");
    if (stage !== "installing the other packages") return;
    total = Number(/(\d+) newly installed/.exec(line)?.[1] ?? total);
    // Each package is unpacked, and later set up.
    if (total > 0 && /^(Unpacking|Setting up) /.test(line)) {
      report(stage, `${Math.min(100, Math.floor((++done / total) * 50))}%`);
    }
  };
}
