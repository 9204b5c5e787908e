// A fleet's authority, and the certificates that it signs.
import { createPrivateKey, webcrypto } from "node:crypto";
import { BerthError } from "../../contract/errors.ts";
import { ALGORITHM, DAY_MS, newCertificateKey } from "../../lib/certificate-key.ts";
import { createAuthority as createNamedAuthority, pemBlocks } from "../network/authority.ts";
import { MEMBER_NAME, type Member, uriOf } from "./credentials.ts";

async function loadX509() {
  // The library needs this loaded first, and a split bundle does not keep the order of static imports.
  await import("reflect-metadata");
  return import("@peculiar/x509");
}

export const DEFAULT_DAYS = 730;

/** Its certificate and its key, as PEM. */
export const createAuthority = (): Promise<string> => createNamedAuthority("Berth fleet");

async function openAuthority(text: string) {
  const x509 = await loadX509();
  const [certificate = "", key = ""] = [pemBlocks(text, "CERTIFICATE")[0], pemBlocks(text, "PRIVATE KEY")[0]];
  try {
    const issuer = new x509.X509Certificate(certificate);
    if (!issuer.getExtension(x509.BasicConstraintsExtension)?.ca) throw new Error("it may not sign certificates");
    const der = createPrivateKey(key).export({ type: "pkcs8", format: "der" });
    return { issuer, signingKey: await webcrypto.subtle.importKey("pkcs8", der, ALGORITHM, false, ["sign"]) };
  } catch (cause) {
    const hint = "use the authority.pem that `berth cert init` made";
    throw new BerthError("invalid_argument", "the authority's file is damaged, or is not one", { hint, cause });
  }
}

/** The text of a member's file. */
export async function issueCertificate(authority: string, member: Member & { days?: number }): Promise<string> {
  if (!MEMBER_NAME.test(member.name)) {
    throw new BerthError("invalid_argument", `${JSON.stringify(member.name)} cannot be a ${member.role}'s name`, {
      hint: "use up to 63 lower-case letters, digits, dots and hyphens, such as worker-1",
    });
  }
  const { issuer, signingKey } = await openAuthority(authority);
  const { keys, key } = await newCertificateKey();
  // Only hosts listen and only servers dial, so TLS itself refuses a certificate in the other role.
  const x509 = await loadX509();
  const usage = member.role === "host" ? x509.ExtendedKeyUsage.serverAuth : x509.ExtendedKeyUsage.clientAuth;
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `O=Berth, OU=${member.role}, CN=${member.name}`,
    issuer: issuer.subjectName,
    // Clocks differ.
    notBefore: new Date(Date.now() - 2 * DAY_MS),
    notAfter: new Date(Date.now() + (member.days ?? DEFAULT_DAYS) * DAY_MS),
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([usage], true),
      new x509.SubjectAlternativeNameExtension([{ type: "url", value: uriOf(member) }]),
    ],
  });
  return `${key}${certificate.toString("pem")}\n${issuer.toString("pem")}\n`;
}
