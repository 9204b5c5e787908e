import { createHash, randomFillSync } from "node:crypto";

const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
const PREFIXES = {
  machine: "m",
  disk: "d",
  snapshot: "s",
  command: "c",
  project: "p",
  key: "k",
  sshKey: "sk",
  secret: "sec",
  checkpoint: "cp",
  decision: "dec",
  task: "t",
  eval: "ev",
  effect: "e",
  environment: "env",
  build: "b",
  upload: "u",
  objectStore: "o",
  volume: "v",
} as const;
export type IdKind = keyof typeof PREFIXES;

/** With a `seed`, always the same id: a retried request then finds what its first try made. */
export function newId(kind: IdKind, seed?: string): string {
  const bytes =
    seed === undefined ? randomFillSync(Buffer.alloc(16)) : createHash("sha256").update(`${kind} ${seed}`).digest();
  return `${PREFIXES[kind]}-${Array.from(bytes.subarray(0, 16), (byte) => ALPHABET[byte % 32]).join("")}`;
}
