import { BerthError } from "../../contract/errors.ts";
import { withSystemPath } from "../../host/requirements/packages.ts";

export function requireLinux(command: string): void {
  if (process.platform === "linux") return;
  throw new BerthError("unsupported", `${command} runs on the server's host, which must be Linux`, {
    hint: "run it there, and use `berth login URL` here",
  });
}

/** Also puts root's programs in PATH. */
export function requireRoot(command: string): void {
  requireLinux(command);
  process.env.PATH = withSystemPath(process.env.PATH);
  if (process.geteuid?.() === 0) return;
  const home = process.env.BERTH_HOME ? "--preserve-env=BERTH_HOME " : "";
  throw new BerthError("permission_denied", `${command} needs root`, { hint: `sudo ${home}./berth ${command}` });
}
