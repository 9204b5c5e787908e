import { BerthError } from "../errors.ts";

const DEFAULT_API = "127.0.0.1:7420";

/** `ssh://[USER@]HOST[:PORT][?api=HOST:PORT]`, taken apart. */
export interface SshAddress {
  /** One spelling for each address. */
  url: string;
  /** The arguments that end an `ssh` command line's options, and name the host. */
  destination: string[];
  /** Where the API listens, as the server's host sees it. */
  api: string;
}

// No part can begin with a dash, or hold what a ProxyCommand's shell would expand.
const FORM =
  /^ssh:\/\/(?:(\w[\w.@-]*)@)?(\w[\w.-]*|\[[\da-f:.]+\])(?::(\d{1,5}))?\/?(?:\?api=(?:(\w[\w.-]*|\[[\da-f:.]+\]):)?(\d{1,5}))?$/i;

export const isSshUrl = (text: string): boolean => /^ssh:/i.test(text);

export function parseSshUrl(text: string): SshAddress {
  const [, user, host, port, apiHost = "127.0.0.1", apiPort = "7420"] = FORM.exec(text) ?? [];
  if (!host || [port ?? 22, apiPort].some((each) => Number(each) < 1 || Number(each) > 65_535)) {
    throw new BerthError("invalid_argument", "an SSH address must be ssh://[USER@]HOST[:PORT][?api=PORT]", {
      hint: "give one such as ssh://me@server; HOST can be a name from your ~/.ssh/config",
      field: "url",
    });
  }
  const api = `${apiHost}:${Number(apiPort)}`;
  const query = api === DEFAULT_API ? "" : `?api=${api.replace(/^127\.0\.0\.1:/, "")}`;
  return {
    url: `ssh://${user ? `${user}@` : ""}${host}${port ? `:${Number(port)}` : ""}${query}`,
    destination: [...(user ? ["-l", user] : []), ...(port ? ["-p", port] : []), "--", host.replace(/^\[|\]$/g, "")],
    api,
  };
}
