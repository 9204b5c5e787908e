import { BerthError } from "../errors.ts";
import { parseAddress, parseRange, type Range } from "./addresses.ts";

const PRESETS = ["@apt", "@npm", "@pip", "@docker", "@github"] as const;
export type Preset = (typeof PRESETS)[number];

/** Kept for a machine's door to its own task. */
export const RESERVED_NAME = "berth.internal";
export const WEB_PORTS: readonly number[] = [80, 443];

/** `[METHOD ]HOST[:PORT][/PATH]`, or a CIDR with a port. */
export interface Rule {
  kind: "rule";
  /** The canonical spelling. Two rules with the same text are the same rule. */
  text: string;
  method: string | undefined;
  /** A name in lower case, which may hold `*`; or a range, where one address is a range of one. */
  host: string | Range;
  /** With none, the rule covers 80 and 443. */
  port: number | "*" | undefined;
  path: string | undefined;
}

export interface PresetRule {
  kind: "preset";
  text: Preset;
}

const MAX_RULE_LENGTH = 1024;
const GRAMMAR = `a rule is [METHOD ]HOST[:PORT][/PATH], a CIDR with a port, or one of ${PRESETS.join(", ")}`;

class Fault extends Error {
  readonly hint: string;
  constructor(cause: string, hint = GRAMMAR) {
    super(cause);
    this.hint = hint;
  }
}

/**
 * Parses one rule, or throws `invalid_argument` with the cause.
 *
 * @example parseRule("get API.example.test/v1/*").text // "GET api.example.test/v1/*"
 */
export function parseRule(input: string): Rule | PresetRule {
  try {
    return parse(input.trim());
  } catch (fault) {
    if (!(fault instanceof Fault)) throw fault;
    const shown = JSON.stringify(input.slice(0, 100).replace(/\p{C}/gu, "?"));
    throw new BerthError("invalid_argument", `${shown} is not a network rule: ${fault.message}`, { hint: fault.hint });
  }
}

/** A DNS name as the gateway compares it (lower case, no final dot), or nothing if it is no host's name. */
export function canonicalName(text: string): string | undefined {
  if (!/^[\w.-]{1,254}$/.test(text)) return undefined;
  const name = text.toLowerCase().replace(/\.$/, "");
  return hasLabels(name) && !endsInNumber(name) ? name : undefined;
}

export function isReservedName(name: string): boolean {
  return name === RESERVED_NAME || name.endsWith(`.${RESERVED_NAME}`);
}

const hasLabels = (name: string) => name.length <= 253 && name.split(".").every((label) => /^.{1,63}$/.test(label));
// Resolvers read "2130706433" and "0x7f.1" as addresses.
const endsInNumber = (name: string) => /(^|\.)(\d+|0x[0-9a-f]*)$/.test(name);

function parse(text: string): Rule | PresetRule {
  if (text === "") throw new Fault("it is empty");
  if (text.length > MAX_RULE_LENGTH) throw new Fault(`it is longer than ${MAX_RULE_LENGTH} characters`);
  if (/[^ -~]/.test(text)) {
    throw new Fault("it has a character outside printable ASCII", "write names in Punycode and percent-encode paths");
  }
  if (text.startsWith("@")) {
    const preset = PRESETS.find((name) => name === text);
    if (!preset) throw new Fault("there is no such preset", `the presets are ${PRESETS.join(", ")}`);
    return { kind: "preset", text: preset };
  }

  const words = text.split(/ +/);
  const target = words.pop() ?? "";
  if (words.length > 1) throw new Fault("it has more than two words");
  if (words[0] && !/^([a-z][a-z-]*|\*)$/i.test(words[0])) throw new Fault(`"${words[0]}" is not an HTTP method`);
  const method = words[0] === "*" ? undefined : words[0]?.toUpperCase();
  const scheme = /^[a-z][a-z0-9+.-]*:\/\//i.exec(target)?.[0];
  if (scheme) throw new Fault("it starts with a scheme", `leave out "${scheme}"`);

  const cidr = /^([\d.]+|\[[^\]]*\])\/(\d+)(?::([^/]*)(\/.*)?)?$/.exec(target);
  const plain = /^(\[[^\]]*\]|[^:/]*)(?::([^/]*))?(\/.*)?$/.exec(target);
  if (cidr && cidr[3] === undefined) throw new Fault("a CIDR needs a port", `write ${target}:443, or ${target}:*`);
  const [hostText = "", portText, pathText] = cidr ? [cidr[1], cidr[3], cidr[4]] : (plain?.slice(1) ?? []);
  if (portText?.includes(":")) throw new Fault("it has more than one colon", "put an IPv6 address in [brackets]");

  const host = parseHost(hostText, cidr?.[2]);
  const port = portText === undefined ? undefined : parsePort(portText);
  const path = pathText === undefined ? undefined : parsePath(pathText);
  const canonical = `${method ? `${method} ` : ""}${hostToText(host)}${port ? `:${port}` : ""}${path ?? ""}`;
  return { kind: "rule", text: canonical, method, host, port, path };
}

function parseHost(text: string, bits: string | undefined): string | Range {
  if (text === "") throw new Fault("it names no host");
  if (text.includes("@")) throw new Fault("a host cannot hold a user name or a preset");
  const literal = text.replace(/^\[(.*)\]$/, "$1");
  if (bits !== undefined || literal !== text || parseAddress(literal)) {
    const range = literal.includes("%") ? undefined : parseRange(bits === undefined ? literal : `${literal}/${bits}`);
    if (!range) throw new Fault(bits === undefined ? "the address is malformed" : "the CIDR is malformed");
    return range;
  }
  const name = text.toLowerCase().replace(/\.$/, "");
  const stray = /[^\w.*-]/.exec(name)?.[0];
  if (stray) throw new Fault(`a host's name cannot hold "${stray}"`);
  if (!hasLabels(name)) throw new Fault("the name has a label that is empty or too long");
  if (endsInNumber(name) || /^\d+(\.(\d+|\*))+$/.test(name)) {
    throw new Fault("the address is malformed", "write a range of addresses as a CIDR with a port: 192.0.2.0/24:443");
  }
  if (isReservedName(name)) throw new Fault(`${RESERVED_NAME} is reserved`, "name another host");
  return name;
}

function parsePort(text: string): number | "*" {
  if (text === "*") return text;
  const port = /^\d{1,5}$/.test(text) ? Number(text) : 0;
  if (port < 1 || port > 65535) throw new Fault("the port is not a number from 1 to 65535, or *");
  return port;
}

function parsePath(path: string): string {
  if (/[?#]/.test(path)) throw new Fault("rules match the path alone", 'leave out everything from "?" or "#" on');
  if (/\\|\/\/|\/(\.|%2e){1,2}(\/|$)/i.test(path)) {
    throw new Fault("the path is not in normal form", 'write it without ".", "..", "//" or a backslash');
  }
  return path;
}

function hostToText(host: string | Range): string {
  if (typeof host === "string") return host;
  const [address, bits] = host;
  const [text, width] = address.kind() === "ipv4" ? [address.toString(), 32] : [`[${address.toString()}]`, 128];
  return bits === width ? text : `${text}/${bits}`;
}
