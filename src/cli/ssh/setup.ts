// This user's files for SSH, which lie beside the saved login.
import { hash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, readFile, realpath, rm, stat } from "node:fs/promises";
import { homedir, hostname } from "node:os";
import { dirname, join, resolve } from "node:path";
import { type Berth, loginFile } from "@berth/sdk";
import { BerthError } from "../../contract/errors.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import { run } from "../../lib/programs.ts";
import { messageOf, unless } from "../../lib/system-errors.ts";
import { includeLine, type SshSetup } from "./settings.ts";

export const INSTALL_OPENSSH = "install OpenSSH's client (on Debian and Ubuntu, openssh-client)";

const directory = (): string => resolve(dirname(loginFile()), "ssh");
const textOf = (path: string): Promise<string | undefined> => unless("ENOENT", readFile(path, "utf8"));

function keygen(...args: string[]): Promise<string> {
  return run("ssh-keygen", args).catch((cause: unknown) => {
    throw new BerthError("unavailable", messageOf(cause), { hint: INSTALL_OPENSSH, cause });
  });
}

/** Returns the public half. Of several processes that make the key at once, all end up with the first one's. */
async function ensureKey(path: string): Promise<string> {
  if (!existsSync(path)) {
    const draft = `${path}.${randomUUID()}`;
    try {
      await keygen("-q", "-t", "ed25519", "-N", "", "-C", `berth@${hostname()}`, "-f", draft);
      await unless("EEXIST", link(draft, path));
    } finally {
      await Promise.all([draft, `${draft}.pub`].map((file) => rm(file, { force: true })));
    }
  }
  return keygen("-y", "-f", path);
}

/** Makes this user's key if need be, adds it to the project, and pins the host key that the API names. */
export async function prepareSsh(berth: Berth): Promise<SshSetup> {
  await mkdir(directory(), { recursive: true, mode: 0o700 });
  const identityFile = join(directory(), "id_ed25519");
  const knownHostsFile = join(directory(), `known_hosts-${hash("sha256", berth.address).slice(0, 12)}`);
  const [{ hostKey }, { project }] = await Promise.all([
    berth.sshKeys.gateway(),
    berth.whoAmI(),
    ensureKey(identityFile).then((publicKey) => berth.sshKeys.add({ publicKey })),
  ]);
  const pin = `berth ${hostKey}\n`;
  if ((await textOf(knownHostsFile)) !== pin) await writeAtomically(knownHostsFile, pin);

  // An editor starts ssh with neither this shell's PATH nor its variables.
  const server = /^(https?|ssh):/.test(berth.address) ? "--url" : "--socket";
  const program = [process.execPath, resolve(process.argv[1] ?? "")];
  const proxy = [...program, "ssh-proxy", server, berth.address, "--project", project];
  return { proxy, identityFile, knownHostsFile };
}

/** Returns the file that includes the configuration. */
export async function installConfig(lines: string[]): Promise<string> {
  const ours = join(directory(), "config");
  await writeAtomically(ours, `${lines.join("\n")}\n`);

  const named = join(homedir(), ".ssh", "config");
  await mkdir(dirname(named), { recursive: true, mode: 0o700 });
  // It is often a link into a repository of dotfiles.
  const theirs = (await unless("ENOENT", realpath(named))) ?? named;
  const text = (await textOf(theirs)) ?? "";
  if (!text.split("\n").some((line) => line.trim() === includeLine(ours))) {
    const mode = (await unless("ENOENT", stat(theirs)))?.mode ?? 0o600;
    // At the top: after a Host line it would apply to that host alone.
    await writeAtomically(theirs, `${includeLine(ours)}\n${text && `\n${text}`}`, mode & 0o777);
  }
  return named;
}
