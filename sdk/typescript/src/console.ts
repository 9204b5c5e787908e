import type { CallOptions, Timestamp } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

export interface ConsoleLink {
  /** It works once, and signs in whoever opens it. */
  url: string;
  /** The end of `url`, for a browser that knows the server by another address. */
  path: string;
  expiresAt: Timestamp;
}

export interface ConsoleLinkOptions extends CallOptions {
  /** Where it opens, such as `machines/dev/terminal`. */
  page?: string;
}

export async function consoleLink(
  api: Api,
  address: string,
  { signal, ...json }: ConsoleLinkOptions = {},
): Promise<ConsoleLink> {
  const link = await api.json<ConsoleLink>("createConsoleLink", { json, signal });
  // The server knows only its own listener, and not the proxy or the name by which this client reached it.
  return /^https?:/.test(address) ? { ...link, url: new URL(link.path, address).href } : link;
}
