import { isIP } from "node:net";
import { BerthError } from "../../contract/errors.ts";
import { inUrl } from "../../lib/local-url.ts";
import type { Address } from "../../server/config.ts";

/**
 * Where the server must listen for BERTH_URL to reach it, or nothing if the stored setting stands. A URL never opens
 * the server to the network: only --listen does.
 */
export function listenFor(url: string | undefined, stored: Address): string | undefined {
  if (!url) return undefined;
  const parsed = URL.parse(url);
  if (!parsed || !/^https?:$/.test(parsed.protocol)) {
    throw new BerthError("invalid_argument", "BERTH_URL must be http(s)://HOST[:PORT]", {
      hint: "unset it, or give one such as http://127.0.0.1:7420",
      field: "BERTH_URL",
    });
  }
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(parsed.hostname);
  if (!isLoopback || parsed.port === "") return undefined;
  const keepHost = parsed.hostname === "localhost" || stored.host === "0.0.0.0" || stored.host === "::";
  return `${keepHost ? inUrl(stored.host) : parsed.hostname}:${parsed.port}`;
}

/** How the operator reaches this host by SSH: as they did just now, if sudo has kept SSH_CONNECTION, else by its name. */
export function sshUrl(user: string, hostname: string, connection: string | undefined): string {
  const [, , address = "", port = "22"] = connection?.split(" ") ?? [];
  if (!isIP(address)) return `ssh://${user}@${hostname}`;
  return `ssh://${user}@${inUrl(address)}${port === "22" ? "" : `:${port}`}`;
}
