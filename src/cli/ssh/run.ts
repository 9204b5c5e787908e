import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Duplex } from "node:stream";
import type { Berth } from "@berth/sdk";
import { BerthError } from "../../contract/errors.ts";
import { shellWord } from "../../lib/shell-word.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { SUFFIX, sshSettings } from "./settings.ts";
import { INSTALL_OPENSSH, prepareSsh } from "./setup.ts";

/** Runs the system's ssh, and returns its exit code. `target` is `[USER@]MACHINE`. */
export async function runSsh(berth: Berth, target: string, flags: string[], argv: string[]): Promise<number> {
  const at = target.lastIndexOf("@");
  const { id } = await berth.machines.get(target.slice(at + 1));
  const settings = sshSettings(await prepareSsh(berth)).flatMap((setting) => ["-o", setting]);
  // SSH carries one string for the machine's shell. One word is taken to be that string, and several stay as they are.
  const command = argv.length > 1 ? [argv.map(shellWord).join(" ")] : argv;
  const user = at > 0 ? target.slice(0, at) : "root";
  const ssh = spawn("ssh", [...settings, ...flags, "-l", user, "--", id + SUFFIX, ...command], { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => ssh.kill(signal));
  await once(ssh, "exit").catch((cause: unknown) => {
    throw new BerthError("unavailable", `cannot run ssh: ${messageOf(cause)}`, { hint: INSTALL_OPENSSH, cause });
  });
  return ssh.signalCode ? 128 + constants.signals[ssh.signalCode] : (ssh.exitCode ?? 255);
}

/** Joins stdin and stdout to the gateway, as ssh's ProxyCommand. */
export async function runProxy(berth: Berth, host: string): Promise<void> {
  // ssh reads the pinned host key only after the server's first line, so this is early enough.
  await prepareSsh(berth);
  const socket = (await berth.sshKeys.connect(host.endsWith(SUFFIX) ? host.slice(0, -SUFFIX.length) : host)) as Duplex;
  // ssh itself reports a connection that breaks.
  socket.on("error", () => socket.destroy());
  process.stdin.pipe(socket).pipe(process.stdout);
  await new Promise((resolve) => socket.once("close", resolve));
  process.stdin.destroy();
}
