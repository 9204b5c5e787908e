import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { digestTree } from "../../src/host/images/digest.ts";
import { run } from "../../src/lib/programs.ts";

const TREE = `mkdir -p tree/bin tree/empty && cd tree && echo hello > bin/tool && ln bin/tool same && ln -s /etc link &&
  echo odd > "$(printf 'not-utf8-\\377')"`;

async function digestAfter(change: string) {
  await using scratch = await mkdtempDisposable(join(tmpdir(), "berth-digest-"));
  await run("sh", ["-c", `${TREE} && ${change}`], { cwd: scratch.path });
  return await digestTree(join(scratch.path, "tree"));
}

test("times and hard links do not change a digest, and a linked file's bytes count once", async () => {
  const original = await digestAfter("true");
  expect(original).toEqual({ digest: expect.stringMatching(/^[0-9a-f]{64}$/), bytes: 10 });
  expect((await digestAfter("touch -d 2001-01-01 . bin/tool && rm same && cp bin/tool same")).digest).toBe(
    original.digest,
  );
});

test("every other change does", async () => {
  const changes = [
    "true",
    "echo jello > bin/tool",
    "chmod u+s bin/tool",
    "chmod 700 .",
    "chown 1000 empty",
    "chgrp -h 1000 link",
    "ln -sfn /usr link",
    "mv empty void",
    "mv empty bin/",
    "rmdir empty && touch empty",
    `mv not-utf8-* "$(printf 'not-utf8-\\376')"`,
    "mknod device c 1 3",
    "mknod device c 1 5",
    "setcap cap_net_raw+p bin/tool",
    "setcap cap_chown+p bin/tool",
  ];
  const digests = await Promise.all(changes.map(async (change) => (await digestAfter(change)).digest));
  expect(new Set(digests).size).toBe(changes.length);
});
