// A real sshd on loopback, with accounts that exist only in its own mount namespace.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { chmod, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { PATIENCE } from "../harness/index.ts";
import { freePort, ROOT } from "../harness/server.ts";

const UNPACKED = join(ROOT, "node_modules/.cache/sshd");
const TRIPLET = `${process.arch === "arm64" ? "aarch64" : "x86_64"}-linux-gnu`;

/** `me` is an ordinary user, and `boss` has uid 0. `laptop` is an environment whose `ssh` knows the host `box`. */
export async function startSshd(directory: string, berthHome: string) {
  const at = (name: string): string => join(directory, name);
  const prefix = existsSync("/usr/sbin/sshd") ? "/" : UNPACKED;
  const sshd = join(prefix, "usr/sbin/sshd");
  if (!existsSync(sshd)) throw new Error("there is no sshd: run scripts/prepare-sshd");
  await chmod(directory, 0o755);
  for (const name of ["me", "boss", "laptop", "laptop/bin"]) await mkdir(at(name));
  for (const name of ["host", "id"]) await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", at(name)]);
  const port = await freePort();
  const helpers = Object.entries({ SshdSessionPath: "sshd-session", SshdAuthPath: "sshd-auth" })
    .map(([option, name]) => [option, join(prefix, "usr/lib/openssh", name)] as const)
    .filter(([, path]) => existsSync(path));
  const files = {
    passwd: `root:*:0:0::/:/bin/false\nsshd:*:61233:65534::/:/bin/false\nme:*:61234:65534::${at("me")}:/bin/sh\nboss:*:0:0::${at("boss")}:/bin/sh\n`,
    sshd_config: `ListenAddress 127.0.0.1:${port}\nHostKey ${at("host")}\nAuthorizedKeysFile ${at("id.pub")}
PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no
SetEnv BERTH_HOME=${berthHome} PATH=${ROOT}:/usr/bin:/bin\n${helpers.map((pair) => pair.join(" ")).join("\n")}\n`,
    known_hosts: `[127.0.0.1]:${port} ${await readFile(at("host.pub"), "utf8")}`,
    ssh_config: `Host box\n HostName 127.0.0.1\n Port ${port}\n RemoteCommand false\n RequestTTY force
Host *\n IdentityFile ${at("id")}\n IdentitiesOnly yes\n UserKnownHostsFile ${at("known_hosts")}\n BatchMode yes\n`,
    // ssh finds the user's configuration through the password file, and not through HOME.
    "laptop/bin/ssh": `#!/bin/sh\necho >>${at("ssh-runs")}\nexec /usr/bin/ssh -F ${at("ssh_config")} "$@"\n`,
  };
  for (const [name, text] of Object.entries(files)) await writeFile(at(name), text, { mode: 0o755 });

  const script =
    'mount --bind "$1" /etc/passwd && mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd && shift && exec "$@"';
  const child = spawn(
    "unshare",
    ["--mount", "sh", "-c", script, "sh", at("passwd"), sshd, "-De", "-f", at("sshd_config")],
    {
      env: {
        PATH: process.env.PATH,
        LD_LIBRARY_PATH: ["usr/lib", "lib"].map((lib) => join(prefix, lib, TRIPLET)).join(":"),
      },
    },
  );
  let log = "";
  child.stderr.on("data", (text: Buffer) => (log += text.toString()));
  onTestFinished(async () => {
    if (child.kill()) await once(child, "exit");
  });
  await expect.poll(() => log, PATIENCE).toContain("Server listening");

  return {
    port,
    logins: (): number => log.match(/Accepted publickey/g)?.length ?? 0,
    sshRuns: async (): Promise<number> => (await readFile(at("ssh-runs"))).length,
    laptop: {
      PATH: `${at("laptop/bin")}:${process.env.PATH}`,
      XDG_CONFIG_HOME: at("laptop"),
      XDG_RUNTIME_DIR: directory,
    },
  };
}
