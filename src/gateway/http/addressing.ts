import { isIP } from "node:net";
import type { Outbound } from "../../contract/network/decide.ts";
import { canonicalName } from "../../contract/network/rule.ts";
import { namesDisagree, Refusal } from "../refusals.ts";
import { type Request, valuesOf } from "./messages.ts";

export interface Addressed extends Outbound {
  request: { method: string; target: string };
  /** What the upstream is told as `Host`. */
  authority: string;
}

const malformed = (reason: string) => new Refusal(400, reason, "check the client");

/** Checks that every name in a request agrees with where its connection goes, and says what is to be judged. */
export function addressRequest(
  request: Pick<Request, "method" | "target" | "authorities">,
  connection: { host: string | undefined; port: number; serverName: string | undefined },
): Addressed | Refusal {
  const { method } = request;
  if (method === "CONNECT") return new Refusal(403, "the gateway is not a proxy", "connect to the host directly");
  if (!/^[A-Z][A-Z-]{0,31}$/.test(method)) return malformed("the method is malformed");
  if (/[^!-~\x80-\xff]|#/.test(request.target)) return malformed("the target holds a character that it may not");

  const [, inTarget, rest = ""] = /^https?:\/\/([^/?]*)(.*)$/i.exec(request.target) ?? [];
  const target = inTarget === undefined ? request.target : rest.replace(/^(?!\/)/, "/");
  if (!target.startsWith("/") && !(target === "*" && method === "OPTIONS"))
    return malformed("the target is not a path");

  const authorities = inTarget === undefined ? request.authorities : [inTarget, ...request.authorities];
  let { host, serverName: alias } = connection;
  if (host && alias && alias !== host && !isIP(host)) return namesDisagree(alias, "the TLS hello", host);
  for (const authority of authorities) {
    const [, text = "", port] = /^([^:]*)(?::(\d{1,5}))?$/.exec(authority) ?? [];
    const name = isIP(text) ? text : canonicalName(text);
    if (!name) return malformed("Host is malformed");
    host ??= name;
    // A client that dials an address may give it one name, which deny rules then see.
    if (isIP(host) && !isIP(name)) alias ??= name;
    if ((name !== host && name !== alias) || Number(port ?? connection.port) !== connection.port) {
      return namesDisagree(authority, "Host", `${alias ?? host}:${connection.port}`);
    }
  }
  if (!host) return malformed("the request has no Host");
  const authority = authorities[0] ?? `${alias ?? host}:${connection.port}`;
  return {
    host,
    port: connection.port,
    alias: alias === host ? undefined : alias,
    request: { method, target },
    authority,
  };
}

/** Many frameworks let a header stand in for the method, so the rules must allow those as well. */
export function overridingMethods({ headers }: Request): string[] {
  return ["x-http-method-override", "x-http-method", "x-method-override"]
    .flatMap((name) => valuesOf(headers, name))
    .flatMap((value) => value.toUpperCase().match(/[A-Z-]+/g) ?? []);
}
