import { join } from "node:path";
import { test } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { copyCheckout, installAndUse } from "../setup/installed-package.ts";
import { scratchDirectory } from "../setup/scratch-pool.ts";

test("installed from a git URL in an empty folder, quickstart runs a command in a machine", {
  timeout: 1_200_000,
}, async () => {
  const directory = await scratchDirectory();
  const checkout = join(directory, "checkout");
  await copyCheckout(checkout);
  const commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.test commit -qm all";
  await run("sh", ["-c", commit], { cwd: checkout });
  await installAndUse(directory, `git+file://${checkout}`);
});
