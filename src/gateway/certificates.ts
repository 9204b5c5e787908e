import "reflect-metadata";
import { createPrivateKey } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import type { GatewaySettings } from "../contract/network/control.ts";
import { ALGORITHM, DAY_MS, newCertificateKey } from "../lib/certificate-key.ts";

const CACHED = 1000;

interface Identity {
  key: string | Buffer;
  cert: string;
}

export interface Certificates {
  /** What to show a client that asks for `host`. Nothing if one must be minted and `mayMint` says no. */
  identityOf(host: string, mayMint: () => boolean): Promise<Identity> | undefined;
}

export async function createCertificates(authority: GatewaySettings["authority"]): Promise<Certificates> {
  const issuer = new x509.X509Certificate(authority.certificate);
  const signingKey = createPrivateKey(authority.key).toCryptoKey(ALGORITHM, false, ["sign"]);
  const { keys, key } = await newCertificateKey();
  // Strict verifiers, such as Python's since 3.13, want all of these.
  const extensions = [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
  ];
  const cache = new Map<string, { identity: Promise<Identity>; mintedAt: number }>();

  async function mint(host: string): Promise<Identity> {
    const certificate = await x509.X509CertificateGenerator.create({
      subject: [{ O: ["Berth gateway"] }, ...(host.length <= 64 ? [{ CN: [host] }] : [])],
      issuer: issuer.subjectName,
      // A restored guest's clock may lag.
      notBefore: new Date(Date.now() - 7 * DAY_MS),
      notAfter: new Date(Date.now() + 30 * DAY_MS),
      signingAlgorithm: ALGORITHM,
      publicKey: keys.publicKey,
      signingKey,
      extensions: [
        ...extensions,
        new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? "ip" : "dns", value: host }]),
      ],
    });
    return { key, cert: `${certificate.toString("pem")}\n${authority.certificate}` };
  }

  return {
    identityOf(host, mayMint) {
      let entry = cache.get(host);
      if (!entry || Date.now() - entry.mintedAt > DAY_MS) {
        if (!mayMint()) return undefined;
        entry = { identity: mint(host), mintedAt: Date.now() };
      }
      // A map keeps its order, so the first key is the least recently used.
      cache.delete(host);
      cache.set(host, entry);
      if (cache.size > CACHED) cache.delete(cache.keys().next().value ?? host);
      return entry.identity;
    },
  };
}
