import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../../lib/system-errors.ts";
import { type ContainerPlan, containerSpec } from "./spec.ts";

const DEADLINE_MS = 60_000;

/** Starts a container and returns. runc is not needed again: the machine is known by its cgroup from here on. */
export async function runContainer(options: {
  directory: string;
  plan: ContainerPlan;
  agentSocket: number;
}): Promise<void> {
  const { directory, plan, agentSocket } = options;
  const log = join(directory, "runc.log");
  await writeFile(join(directory, "config.json"), JSON.stringify(containerSpec(plan)), { mode: 0o600 });
  // No keyring: keys are a host-wide resource, and seccomp denies them to the guest.
  const flags = ["--detach", "--no-new-keyring", "--preserve-fds", "1"];
  const runc = spawn(
    "runc",
    ["--root", join(directory, "runc"), "--log", log, "run", ...flags, "--bundle", directory, "machine"],
    {
      // The container inherits these, so none may lead back to this process.
      stdio: ["ignore", "ignore", "ignore", agentSocket],
      // Without NOTIFY_SOCKET and LISTEN_FDS, which runc would pass on.
      env: { PATH: process.env.PATH },
      detached: true,
      timeout: DEADLINE_MS,
      killSignal: "SIGKILL",
    },
  );
  const [code] = await once(runc, "exit");
  if (code === 0) return;
  const said = (await unless("ENOENT", readFile(log, "utf8"))) ?? "";
  throw new Error(/level=(?:error|fatal) msg="(.*)"/.exec(said)?.[1] ?? `runc ended with ${code ?? "a timeout"}`);
}
