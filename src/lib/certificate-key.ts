import { KeyObject, webcrypto } from "node:crypto";

/** Of every certificate that Berth makes. */
export const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
export const DAY_MS = 86_400_000;

/** `key` is the private one, as PEM. */
export async function newCertificateKey(): Promise<{ keys: webcrypto.CryptoKeyPair; key: string }> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  return { keys, key: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString() };
}
