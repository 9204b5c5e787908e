// A network namespace with an /etc of its own: all of a machine that the gateway can tell.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { GuestSetup } from "../../../src/host/network/index.ts";

const BOOT = `mount -t tmpfs none "$1" && mkdir "$1/upper" "$1/work" "$1/home" &&
  mount -t overlay -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" none /etc &&
  mount -t tmpfs none /usr/local/share && echo up && exec cat`;

export interface Running {
  child: ChildProcessWithoutNullStreams;
  output(): string;
  done: Promise<{ code: number | null; stdout: string; stderr: string }>;
}

export async function bootStandIn(directory: string) {
  const scratch = await mkdtemp(join(directory, "machine-"));
  const init = spawn("unshare", ["-nm", "sh", "-c", BOOT, "sh", scratch], { stdio: ["pipe", "pipe", "inherit"] });
  await Promise.race([once(init.stdout, "data"), once(init, "exit")]);
  if (init.exitCode !== null) throw new Error("the stand-in machine did not start");
  const home = join(scratch, "home");
  const running = new Set<ChildProcessWithoutNullStreams>();
  let env = {};

  function start(...argv: string[]): Running {
    const child = spawn("nsenter", ["-t", String(init.pid), "-n", "-m", "env", "-C", home, ...argv], {
      env: {
        PATH: `${dirname(process.execPath)}:/usr/sbin:/usr/bin:/bin`,
        HOME: home,
        GIT_TERMINAL_PROMPT: "0",
        ...env,
      },
    });
    running.add(child);
    let [stdout, stderr] = ["", ""];
    child.stdout.on("data", (chunk) => (stdout += chunk));
    child.stderr.on("data", (chunk) => (stderr += chunk));
    return { child, output: () => stdout, done: once(child, "close").then(([code]) => ({ code, stdout, stderr })) };
  }

  const exec = (...argv: string[]) => {
    const { child, done } = start(...argv);
    child.stdin.end();
    return done;
  };

  return {
    namespacePath: `/proc/${init.pid}/ns/net`,
    start,
    exec,
    sh: (script: string, ...args: string[]) => exec("bash", "-ec", script, "bash", ...args),
    python: (script: string, ...args: string[]) => exec("python3", "-c", script, ...args),
    node: (script: string, ...args: string[]) => exec("node", "--input-type=module", "-e", script, ...args),
    /** Does what the guest agent does. */
    async apply(setup: GuestSetup) {
      env = setup.env;
      for (const file of setup.files) {
        const path = `/proc/${init.pid}/root${file.path}`;
        const old = file.append && existsSync(path) ? await readFile(path, "utf8") : "";
        await mkdir(dirname(path), { recursive: true });
        // Were it a link, writing would follow it out to the host.
        await rm(path, { force: true });
        await writeFile(path, old.includes(file.content) ? old : old + file.content);
      }
    },
    stop() {
      for (const child of [...running, init]) child.kill("SIGKILL");
    },
  };
}
