import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../../lib/system-errors.ts";
import { start } from "../../linux/spawn.ts";
import { type ContainerPlan, containerSpec } from "./spec.ts";

const DEADLINE_MS = 60_000;

/** Starts a container and returns. runc is not needed again: the machine is known by its cgroup from here on. */
export async function runContainer(options: {
  directory: string;
  plan: ContainerPlan;
  agentSocket: number;
}): Promise<void> {
  await startRunc({ directory: options.directory, spec: containerSpec(options.plan), fds: [options.agentSocket] });
}

/** Its first process gets `fds` from 3 up, and its id is in the file `pid`. `ended` means that its output has. */
export async function startRunc(options: {
  directory: string;
  spec: object;
  fds: number[];
  /** For a program that carries on when its output has no reader. */
  onOutput?: (text: string) => void;
}): Promise<{ ended: Promise<void> }> {
  const { directory, fds, onOutput } = options;
  const log = join(directory, "runc.log");
  await writeFile(join(directory, "config.json"), JSON.stringify(options.spec), { mode: 0o600 });
  // No keyring: keys are a host-wide resource, and seccomp denies them to the guest.
  const flags = [
    "--detach",
    "--no-new-keyring",
    `--preserve-fds=${fds.length}`,
    `--pid-file=${join(directory, "pid")}`,
  ];
  const output = onOutput ? "pipe" : "ignore";
  // The container inherits these descriptors, so it must not need this process at the other end of any.
  const runc = await start(
    "runc",
    ["--root", join(directory, "runc"), "--log", log, "run", ...flags, "--bundle", directory, "machine"],
    ["ignore", output, output, ...fds],
  );
  const closed = runc.pipes
    .filter((pipe) => pipe !== undefined)
    .map((pipe) => {
      pipe.on("data", (piece: Buffer) => onOutput?.(piece.toString()));
      return new Promise((resolve) => pipe.on("close", resolve));
    });
  const ended = Promise.all(closed).then(() => undefined);
  const deadline = setTimeout(() => runc.kill(), DEADLINE_MS);
  const { code } = await runc.ended.finally(() => clearTimeout(deadline));
  if (code === 0) return { ended };
  const said = (await unless("ENOENT", readFile(log, "utf8"))) ?? "";
  throw new Error(/level=(?:error|fatal) msg="(.*)"/.exec(said)?.[1] ?? `runc ended with ${code ?? "a timeout"}`);
}
