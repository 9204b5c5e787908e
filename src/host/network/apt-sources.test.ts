import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readImageSources, sourcesAtHost } from "./apt-sources.ts";

const IMAGE = "deb http://old.test/debian trixie main\ndeb http://old.test/debian trixie-updates main\n";
const host = (main: string) => ({ main, security: undefined });

test("only a Debian image that was built from other mirrors gets new sources", () => {
  expect(sourcesAtHost(IMAGE, host("http://me:password@new.test/debian"))).toBe(IMAGE.replaceAll("old", "new"));
  expect(sourcesAtHost(IMAGE, host("http://me:password@old.test/debian"))).toBeUndefined();
  expect(sourcesAtHost(IMAGE, undefined)).toBeUndefined();
  expect(sourcesAtHost(IMAGE.replaceAll("trixie", "noble"), host("http://new.test/debian"))).toBeUndefined();
});

test("a link in an image is not followed", async () => {
  const root = await mkdtemp(join(tmpdir(), "berth-sources-"));
  onTestFinished(() => rm(root, { recursive: true }));
  await mkdir(join(root, "honest/etc/apt"), { recursive: true });
  await writeFile(join(root, "honest/etc/apt/sources.list"), IMAGE);
  await mkdir(join(root, "linked"));
  await symlink(join(root, "honest/etc"), join(root, "linked/etc"));
  expect(await readImageSources(join(root, "honest"))).toBe(IMAGE);
  expect(await readImageSources(join(root, "linked"))).toBe("");
});
