import type { Denied, Outbound } from "../contract/network/decide.ts";
import { RESERVED_NAME, WEB_PORTS } from "../contract/network/rule.ts";

/** Why the gateway does not pass something on, in words for whoever is inside the machine. */
export class Refusal extends Error {
  /** 403 is a denial by policy; the others are failures. */
  readonly status: 400 | 403 | 429 | 502;
  readonly hint: string;
  readonly rule: string | undefined;

  constructor(status: Refusal["status"], reason: string, hint: string, rule?: string) {
    super(printable(reason, 1500));
    this.status = status;
    this.hint = printable(hint, 1500);
    this.rule = rule;
  }
}

/** A guest's text, made safe for a terminal. */
export function printable(text: string, limit: number): string {
  return text.slice(0, limit).replace(/[^ -~]/g, "?");
}

const pathOf = ({ request }: Outbound) => request?.target.replace(/\?.*/s, "") ?? "";

/** `[METHOD ]HOST:PORT[/PATH]`. The query is left out, as it often holds a token. */
export function describe(outbound: Outbound): string {
  const { host, port, request } = outbound;
  return printable(`${request ? `${request.method} ` : ""}${host}:${port}${pathOf(outbound)}`, 500);
}

const quoted = (word: string) => (/^[\w@.:/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The narrowest rule that is likely to be wanted: the host, or one route where the host is already partly allowed. */
function ruleFor(outbound: Outbound, partlyAllowed: boolean): string {
  const { host, port, request } = outbound;
  const endpoint = WEB_PORTS.includes(port) ? host : `${host}:${port}`;
  if (!partlyAllowed || !request) return endpoint;
  const path = pathOf(outbound);
  const isPlain = /^\/[\w.~@:+,=/-]{0,300}$/.test(path) && !/\/\/|\/\.\.?(\/|$)/.test(path);
  return `${request.method} ${endpoint}${isPlain ? path : ""}`;
}

/** `lacksAllow` says that removing the deny rule would not be enough. */
export function explainDenial(
  machineName: string,
  outbound: Outbound,
  verdict: Denied,
  { partlyAllowed = false, lacksAllow = false } = {},
): Refusal {
  const allow = `berth net allow ${machineName} ${quoted(ruleFor(outbound, partlyAllowed))}`;
  switch (verdict.reason) {
    case "no-rule":
      return new Refusal(403, "no rule allows it", allow);
    case "closed":
      return new Refusal(403, "its network is closed", `berth net mode ${machineName} allowlist && ${allow}`);
    case "reserved":
      return new Refusal(403, `${RESERVED_NAME} is reserved`, "use another name");
    case "deny-rule": {
      const rule = quoted(verdict.rule ?? "");
      const hint = `berth net rm ${machineName} ${rule}${lacksAllow ? ` && ${allow}` : ""}`;
      return new Refusal(403, `the rule ${rule} denies it`, hint, verdict.rule);
    }
  }
}

export function namesDisagree(claimed: string, where: string, dialled: string): Refusal {
  const reason = `${where} names ${claimed.slice(0, 260)}, but the connection is to ${dialled}`;
  return new Refusal(403, reason, "connect to the host that you name");
}

export function tooMany(what: string): Refusal {
  return new Refusal(429, `the machine is at its limit of ${what}`, "do less at once, and try again");
}

/** Only an error's code is quoted: its message may hold a header's value or a proxy's password. */
export function upstreamFailure(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const code = error instanceof Error && "code" in error ? String(error.code) : "connection lost";
  if (/^(ENOTFOUND|EAI_)/.test(code)) {
    return new Refusal(502, `the server's host cannot resolve the name (${code})`, "check the name's spelling");
  }
  if (/CERT|SIGNATURE|ISSUER/.test(code)) {
    const hint = "if a private authority signed it, add that to the server's host, or to NODE_EXTRA_CA_CERTS";
    return new Refusal(502, `its certificate is not trusted (${code})`, hint);
  }
  return new Refusal(502, `the upstream failed (${code})`, "check that it is up, and try again");
}
