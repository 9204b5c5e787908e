// What ssh is told. It reads these values itself, and hands ProxyCommand to a shell, so each is quoted for its reader.
import { shellWord } from "../../lib/shell-word.ts";
import { UsageError } from "../failure.ts";

export const SUFFIX = ".berth";

export interface SshSetup {
  /** The argv that runs `berth ssh-proxy` for this server, but for the host's name. */
  proxy: string[];
  identityFile: string;
  knownHostsFile: string;
}

/** `%` starts one of ssh's tokens. For the rest, ssh_config has no escape that every version knows. */
function literal(text: string): string {
  if (!/[\p{Cc}"\\]|\$\{/u.test(text)) return text.replaceAll("%", "%%");
  throw new UsageError(
    `${JSON.stringify(text)} cannot be written in ssh's configuration`,
    "use a name with no double quote, backslash or control character",
  );
}

export function sshSettings({ proxy, identityFile, knownHostsFile }: SshSetup): string[] {
  return [
    `ProxyCommand ${proxy.map((word) => shellWord(literal(word))).join(" ")} -- '%h'`,
    `IdentityFile "${literal(identityFile)}"`,
    "IdentitiesOnly yes",
    `UserKnownHostsFile "${literal(knownHostsFile)}"`,
    "HostKeyAlias berth",
    "StrictHostKeyChecking yes",
    "CheckHostIP no",
    "UpdateHostKeys no",
    "CanonicalizeHostname no",
    "Ciphers aes128-gcm@openssh.com,aes256-gcm@openssh.com",
  ];
}

export function sshConfig(setup: SshSetup): string[] {
  return [
    "# Made by `berth ssh-config`, format 1.",
    // A host's name can come from somebody else's .gitmodules. Without a quote in it, it cannot leave '%h'.
    `Host *${SUFFIX} "!*'*"`,
    ...["User root", ...sshSettings(setup)].map((line) => `  ${line}`),
  ];
}

export function includeLine(path: string): string {
  return `Include "${path}"`;
}
