import { BerthError } from "../errors.ts";
import type { Login } from "../login.ts";
import { parseSshUrl } from "./address.ts";

/** A login script may print things too, so each answer is a line that starts with a word of ours. */
const SAVED = `printf '\\nberth-saved '
{ cat "\${XDG_CONFIG_HOME:-$HOME/.config}/berth/credentials.json" || cat "$HOME/.config/berth/credentials.json"; } | tr -d '\\n'
echo`;

const BY_SUDO = `home=\${BERTH_HOME:-/var/lib/berth}
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
config=$(as_root cat "$home/config.yaml")
printf '\\nberth-listen %s\\n' "$(printf '%s\\n' "$config" | sed -n 's/^listen: *//p')"
printf '%s\\n' "$config" | grep -q '^tlsCert:' && echo 'berth-tls yes' && exit
name="$(id -un) (ssh, $(date -u +%Y-%m-%dT%H:%M:%SZ))"
printf 'berth-key %s\\n' "$(as_root env BERTH_HOME="$home" PATH="$PATH:/usr/local/bin" berth key create --operator "$name")"`;

const answerTo = (word: string, output: string): string | undefined =>
  new RegExp(`^berth-${word} (.+)$`, "m").exec(output)?.[1]?.trim() || undefined;

function savedKeys(output: string): [url: string, key: string][] {
  try {
    const { url, keys }: { url?: string; keys?: Record<string, string> } = JSON.parse(
      answerTo("saved", output) ?? "{}",
    );
    return Object.entries(keys ?? {}).sort(([a], [b]) => Number(b === url) - Number(a === url));
  } catch {
    // A damaged file on the server only means that a key must come from elsewhere.
    return [];
  }
}

/**
 * The logins that the user's account on an `ssh://` server offers, best first: what is saved there for the server's own
 * Berth, and then a new key by way of sudo, if sudo needs no password. That key is made only if it is asked for.
 */
export async function* findLoginsOverSsh(url: string): AsyncGenerator<Login> {
  const address = parseSshUrl(url);
  const tunnel = (await import("./tunnel.ts")).sshTunnel(address);
  const named = url.includes("?");
  const at = (api: string): string => (named ? address.url : parseSshUrl(`${address.url}?api=${api}`).url);

  for (const [server, apiKey] of savedKeys(await tunnel.run(SAVED))) {
    const [, host, port] = /^http:\/\/(localhost|127(?:\.\d+){3}|\[::1\]):(\d+)$/.exec(server) ?? [];
    // A key goes only to the address that it was saved for.
    if (host && (!named || address.api === `${host}:${port}`)) yield { url: at(`${host}:${port}`), apiKey };
  }

  const output = await tunnel.run(BY_SUDO);
  if (answerTo("tls", output)) {
    throw new BerthError("unsupported", `the server at ${address.url} speaks TLS, which ssh:// does not carry`, {
      hint: "log in to its https:// address",
    });
  }
  const listen = (answerTo("listen", output) ?? "7420").replace(/\s*#.*|["']/g, "");
  const apiKey = answerTo("key", output);
  if (apiKey) yield { url: at(listen.replace(/^(0\.0\.0\.0|\[::\])?:/, "")), apiKey };
}

/** Ends the SSH connection that commands share. The next one makes another. */
export async function disconnectSsh(url: string): Promise<void> {
  await (await import("./tunnel.ts")).sshTunnel(parseSshUrl(url)).close();
}
