import { spawnSync } from "node:child_process";
import { appendFile, chown, cp, mkdir, readdir, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "./scratch-pool.ts";

const REPOSITORY = join(import.meta.dirname, "../..");
const OWNER = 54_321;

const BUILD = `import fs from "node:fs";
  const source = fs.readFileSync("src/cli.js", "utf8");
  if (source.includes("broken")) process.exit(1);
  fs.mkdirSync("dist", { recursive: true });
  fs.writeFileSync("dist/cli.js", source);`;

/** The real launcher and scripts, around a tiny program and an npm that downloads nothing. */
async function smallClone(npm: string) {
  const root = join(await scratchDirectory(), "my clone");
  for (const path of ["src", "sdk/typescript/src", "host"]) await mkdir(join(root, path), { recursive: true });
  for (const path of ["berth", "scripts"]) await cp(join(REPOSITORY, path), join(root, path), { recursive: true });
  for (const path of ["package-lock.json", "tsconfig.json"]) await writeFile(join(root, path), "{}");
  await writeFile(join(root, "package.json"), '{ "type": "module" }');
  await writeFile(join(root, "scripts/build.ts"), BUILD);
  await writeFile(join(root, "src/cli.js"), "console.log(process.argv.slice(2).join());\n");
  await writeFile(join(root, "host/npm"), `#!/bin/sh\n${npm}\n`, { mode: 0o755 });
  await chown(root, OWNER, OWNER);
  const env = { PATH: `${root}/host:/usr/bin:/bin` };
  return { root, berth: (...args: string[]) => spawnSync(join(root, "berth"), args, { env, encoding: "utf8" }) };
}

test("each step runs only when its input has changed, and what it makes belongs to the clone's owner", async () => {
  const { root, berth } = await smallClone("mkdir -p node_modules");
  await symlink(process.execPath, join(root, "host/node"));
  const steps = (command: string) => berth(command).stderr.match(/(?<=^==> )\w+/gm) ?? [];

  expect(berth("exec", "two words", "")).toMatchObject({ status: 0, stdout: "exec,two words,\n" });
  for (const path of [".runtime/bin", "node_modules", "dist/cli.js"])
    expect((await stat(join(root, path))).uid).toBe(OWNER);
  expect(steps("setup")).toEqual([]);

  await appendFile(join(root, "src/cli.js"), "// changed\n");
  expect([steps("ls"), steps("serve"), steps("serve")]).toEqual([[], ["Building"], []]);
  await appendFile(join(root, "package-lock.json"), "\n");
  expect(steps("quickstart")).toEqual(["Installing", "Building"]);

  await appendFile(join(root, "src/cli.js"), "// broken\n");
  for (const _attempt of [1, 2]) expect(berth("setup")).toMatchObject({ status: 1, stdout: "" });
});

test("a Node that does not match its pinned checksum is not installed", async () => {
  const { root, berth } = await smallClone('for spec; do :; done; echo other > "$(echo "$spec" | tr @ -).tgz"');
  await writeFile(join(root, "host/node"), "#!/bin/sh\necho v18.19.0\n", { mode: 0o755 });
  expect(berth("ls")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("does not match its pinned checksum"),
  });
  expect((await readdir(root)).filter((name) => name.startsWith(".runtime"))).toEqual([]);
});
