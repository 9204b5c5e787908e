import { createHash } from "node:crypto";
import { mkdtempDisposable, readdir, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BUNDLED_KEYS, gatherKeys } from "./keyring.ts";

test.for([
  { host: "Debian Archive Automatic Signing Key (13/trixie)", expected: ["berth-host.gpg"] },
  { host: "Debian Archive Automatic Signing Key (11/bullseye)", expected: ["berth-bundled.gpg", "berth-host.gpg"] },
  { host: undefined, expected: ["berth-bundled.gpg"] },
])("the bundled keys are trusted only where the host lacks Debian 13's: $host", async ({ host, expected }) => {
  await using scratch = await mkdtempDisposable(join(tmpdir(), "berth-keys-"));
  if (host) await writeFile(join(scratch.path, "host.gpg"), host);
  await gatherKeys(join(scratch.path, "keys"), { bundled: BUNDLED_KEYS, host: join(scratch.path, "host.gpg") });
  expect((await readdir(join(scratch.path, "keys"))).filter((name) => name.startsWith("berth-")).sort()).toEqual(
    expected,
  );
});

// A diff does not show what changed in a binary file, so a change to these keys must also be made here.
test("the bundled keys are the ones that docs/images.md lists", async () => {
  expect(
    createHash("sha256")
      .update(await readFile(BUNDLED_KEYS))
      .digest("hex"),
  ).toBe("dbc72305245c79a3087dd1cffb35e9fdf56ee0df7cc0a8637a5662a9110305db");
});
