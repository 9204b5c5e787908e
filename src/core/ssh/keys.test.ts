import * as fc from "fast-check";
import ssh2 from "ssh2";
import { expect, test } from "vitest";
import { BerthError } from "../../contract/errors.ts";
import { generateHostKey } from "./host-key.ts";
import { parsePublicKey } from "./public-key.ts";

const { generateKeyPairSync, parseKey } = ssh2.utils;

test("every host key that is made can be read back", () => {
  for (let count = 0; count < 1000; count++) expect(parseKey(generateHostKey())).not.toBeInstanceOf(Error);
});

test("what is not one sound public key is refused with the reason", () => {
  const pair = generateKeyPairSync("ecdsa", { bits: 256, comment: "my laptop" });
  expect(parsePublicKey(`${pair.public}\r\n`).comment).toBe("my laptop");
  expect(() => parsePublicKey(pair.private)).toThrow("is a private key");
  expect(() => parsePublicKey(`command="true" ${pair.public}`)).toThrow("no options");
  expect(() => parsePublicKey(`${pair.public}\n${pair.public}`)).toThrow("must be one");
  expect(() => parsePublicKey(pair.public.slice(0, 80))).toThrow("cut short");
  expect(() => parsePublicKey(generateKeyPairSync("rsa", { bits: 1024 }).public)).toThrow("has 1024 bits");
});

test("a damaged key is refused, or is read as the key that it now is", async () => {
  const [type, base64 = ""] = generateKeyPairSync("ecdsa", { bits: 256 }).public.split(" ");
  const property = fc.property(fc.nat(103), fc.nat(255), (at, byte) => {
    const line = `${type} ${Buffer.from(base64, "base64")
      .fill(byte, at, at + 1)
      .toString("base64")}`;
    let publicKey: string;
    try {
      ({ publicKey } = parsePublicKey(line));
    } catch (error) {
      expect(error).toBeInstanceOf(BerthError);
      return;
    }
    expect(parsePublicKey(publicKey).publicKey).toBe(publicKey);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
