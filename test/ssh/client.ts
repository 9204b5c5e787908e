// The system's OpenSSH, with a home, a key and a configuration of its own.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Berth } from "@berth/sdk";
import { expect } from "vitest";
import { shellWord } from "../../src/lib/shell-word.ts";
import { cliWith } from "../clients/cli.ts";
import { scratch } from "../clients/stand-in.ts";
import type { TestServer } from "../harness/index.ts";

/** ssh finds its home in the password file and not in HOME, so each program is told which configuration to read. */
export function userWith(settings: Record<string, string>) {
  const bin = scratch();
  // A first-level bash whose stdin is a socket reads the system's bashrc.
  const cli = cliWith({ SHLVL: "1", ...settings });
  const config = join(cli.cwd, ".ssh/config");
  mkdirSync(join(cli.cwd, ".ssh"));
  writeFileSync(config, "");
  for (const name of ["ssh", "scp", "sftp"])
    writeFileSync(join(bin, name), `#!/bin/sh\nexec /usr/bin/${name} -F ${config} "$@"\n`, { mode: 0o755 });
  const prelude = `PATH=${shellWord(bin)}:$PATH; export GIT_CONFIG_NOSYSTEM=1`;

  const run = (script: string) => cli.script(`${prelude}\n${script}`);
  return {
    config,
    home: cli.cwd,
    run,
    /** A script that must succeed. Returns what it printed. */
    async sh(script: string): Promise<string> {
      const { code, stdout, stderr } = await run(script);
      expect(code, `${script}\n${stdout}${stderr}`).toBe(0);
      return stdout.trimEnd();
    },
    async terminal() {
      const terminal = await cli.terminal();
      await terminal.type(prelude);
      return terminal;
    },
  };
}

/** A user of the SSH port, for whom the host `m` is `machine`, and `gateway` is any machine by its user name. */
export async function sshUser(
  server: TestServer,
  machine: { name: string },
  options: { type?: string; addTo?: Berth[] } = {},
) {
  const { type = "ed25519", addTo = [server.berth] } = options;
  const user = userWith({});
  const identity = join(user.home, "key");
  execFileSync("ssh-keygen", ["-q", "-t", type, "-N", "", "-C", "laptop", "-f", identity]);
  const publicKey = readFileSync(`${identity}.pub`, "utf8");
  const keys = await Promise.all(addTo.map((berth) => berth.sshKeys.add({ publicKey })));
  const { port, hostKey } = await server.berth.sshKeys.gateway();
  writeFileSync(join(user.home, "known_hosts"), `[127.0.0.1]:${port} ${hostKey}\n`);
  writeFileSync(
    user.config,
    `Host m
  User ${machine.name}
Host m gateway
  HostName 127.0.0.1
  Port ${port}
  IdentityFile ${identity}
  IdentitiesOnly yes
  UserKnownHostsFile ${user.home}/known_hosts
  StrictHostKeyChecking yes
  BatchMode yes
  ExitOnForwardFailure yes
`,
  );
  return { ...user, identity, publicKey, keyId: keys[0]?.id ?? "" };
}

/** For scripts: waits until a command succeeds, and ends the script's background jobs when it exits. */
export const WAITING = `until_ok() { for _ in $(seq 600); do "$@" && return; sleep 0.1; done; return 1; }
trap 'kill $(jobs -p) 2>/dev/null || :' EXIT`;
