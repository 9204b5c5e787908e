import { CLEAN_ENVIRONMENT, runContained } from "../contained.ts";

export interface Bootstrap {
  suite: string;
  target: string;
  options: string[];
  /** A sources.list. Without one, mmdebstrap uses its default mirror. */
  sources: string | undefined;
  signal?: AbortSignal | undefined;
  onLine: (line: string) => void;
}

export function mmdebstrap(job: Bootstrap): Promise<void> {
  // The sources go in on stdin: they may hold a password, and arguments are public.
  const positional = [job.suite, job.target, ...(job.sources ? ["-"] : [])];
  const command = ["mmdebstrap", "--mode=root", "--format=directory", "--verbose", ...job.options, ...positional];
  return runContained("mmdebstrap", command, {
    ...job,
    env: CLEAN_ENVIRONMENT,
    input: job.sources,
    errorIn: aptError,
  });
}

export const aptError = (line: string): string | undefined => /^(E|dpkg): .*/.exec(line)?.[0];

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
