// Who is who in a fleet. Each server and host has one PEM file: its key, its certificate, and the authority's certificate.
import { createPrivateKey, hash, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { BerthError } from "../../contract/errors.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { pemBlocks } from "../network/authority.ts";

const ROLES = ["host", "server"] as const;
export type Role = (typeof ROLES)[number];

export interface Member {
  role: Role;
  name: string;
}

/** `tls` is for `tls.connect` and `tls.createServer`. Its `ca` replaces the system's authorities. */
export interface Credentials extends Member {
  tls: { key: string; cert: string; ca: string; minVersion: "TLSv1.3" };
  expiresAt: Date;
}

export const MEMBER_NAME = /^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/;
export const uriOf = ({ role, name }: Member): string => `berth://${role}/${name}`;

export function memberOf(certificate: { subjectAltName?: string | undefined } | undefined): Member | undefined {
  const [, said, name = ""] = /^URI:berth:\/\/(\w+)\/(.*)$/.exec(certificate?.subjectAltName ?? "") ?? [];
  const role = ROLES.find((each) => each === said);
  return role && MEMBER_NAME.test(name) ? { role, name } : undefined;
}

/** A server works it out from the certificate's name, so no host can give another's id as its own. */
export const hostIdOf = (name: string, seed: string): string => `h-${hash("sha256", `${name} ${seed}`).slice(0, 20)}`;

const hintFor = (role: Role): string => `\`berth cert issue DIR ${role} NAME\` makes one; docs/hosts.md has the steps`;

/** `source` says where the text came from. */
export function parseCredentials(text: string, role: Role, source: string): Credentials {
  const refuse = (why: string, cause?: unknown): BerthError =>
    new BerthError("invalid_argument", `${source} ${why}`, { hint: hintFor(role), cause });
  const [key] = pemBlocks(text, "PRIVATE KEY");
  const [cert, ca] = pemBlocks(text, "CERTIFICATE");
  if (!key || !cert || !ca) throw refuse("must hold a key, a certificate and the authority's certificate");

  let own: X509Certificate;
  let fits: boolean;
  try {
    own = new X509Certificate(cert);
    fits = own.checkPrivateKey(createPrivateKey(key)) && own.verify(new X509Certificate(ca).publicKey);
  } catch (cause) {
    throw refuse("is damaged", cause);
  }
  if (!fits) throw refuse("holds a key, a certificate and an authority that do not belong together");
  const member = memberOf(own);
  if (!member) throw refuse("is not the certificate of a fleet's member");
  if (member.role !== role) throw refuse(`is the certificate of ${member.role} "${member.name}", not of a ${role}`);
  if (own.validToDate.getTime() < Date.now()) throw refuse(`expired on ${own.validToDate.toISOString()}`);
  return { ...member, tls: { key, cert, ca, minVersion: "TLSv1.3" }, expiresAt: own.validToDate };
}

export async function readCredentials(file: string, role: Role): Promise<Credentials> {
  const text = await readFile(file, "utf8").catch((cause: unknown) => {
    const message = `cannot read this ${role}'s certificate: ${messageOf(cause)}`;
    throw new BerthError("not_found", message, { hint: `set BERTH_FLEET_CERT to its file. ${hintFor(role)}`, cause });
  });
  return parseCredentials(text, role, file);
}
