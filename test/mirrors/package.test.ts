import { mkdir, readdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { copyCheckout, installAndUse } from "../setup/installed-package.ts";
import { CLONE } from "../setup/launcher.ts";
import { scratchDirectory } from "../setup/scratch-pool.ts";

test("installed from npm pack in an empty folder, quickstart runs a command in a machine", {
  timeout: 600_000,
}, async () => {
  const directory = await scratchDirectory();
  const checkout = join(directory, "checkout");
  await copyCheckout(checkout);
  // Packing builds afresh, which the other tests must not see. The copy borrows this clone's Node and dependencies.
  await mkdir(join(checkout, ".runtime/bin"), { recursive: true });
  await symlink(process.execPath, join(checkout, ".runtime/bin/node"));
  await writeFile(join(checkout, ".runtime/bin/npm"), "#!/bin/sh\n", { mode: 0o755 });
  await mkdir(join(checkout, "node_modules"));
  for (const name of await readdir(join(CLONE, "node_modules"))) {
    if (!name.startsWith(".")) await symlink(join(CLONE, "node_modules", name), join(checkout, "node_modules", name));
  }
  const packed = await run("npm", ["pack", "--silent", "--pack-destination", directory], { cwd: checkout });
  await installAndUse(directory, join(directory, packed.trim()));
});
