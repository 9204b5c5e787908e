import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import type { GatewaySettings } from "../../contract/network/control.ts";
import { ALGORITHM, DAY_MS, newCertificateKey } from "../../lib/certificate-key.ts";

/** The authority that this home's machines trust. It is made once: snapshots and running programs remember it. */
export async function loadAuthority(path: string): Promise<GatewaySettings["authority"]> {
  if (!existsSync(path)) {
    await writeFile(`${path}.new`, await createAuthority("Berth gateway"), { mode: 0o600, flush: true });
    await rename(`${path}.new`, path);
  }
  const text = await readFile(path, "utf8");
  const [certificate, key] = [pemBlocks(text, "CERTIFICATE")[0], pemBlocks(text, "PRIVATE KEY")[0]];
  if (!certificate || !key) throw new Error(`${path} is damaged: restore it, or remove it and restart every machine`);
  return { certificate, key };
}

export function pemBlocks(text: string, label: string): string[] {
  const blocks = text.match(new RegExp(`-----BEGIN ${label}-----[^-]+-----END ${label}-----`, "g")) ?? [];
  return blocks.map((block) => `${block.replaceAll("\r", "")}\n`);
}

export async function createAuthority(name: string): Promise<string> {
  // Needed once in a home's life, so not loaded at every start.
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  const { keys, key } = await newCertificateKey();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: `O=Berth, CN=${name} ${randomBytes(4).toString("hex")}`,
    notBefore: new Date(Date.now() - 30 * DAY_MS),
    notAfter: new Date(Date.now() + 20 * 365 * DAY_MS),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return `${certificate.toString("pem")}\n${key}`;
}
