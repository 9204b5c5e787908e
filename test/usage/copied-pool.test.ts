import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { createSubvolume } from "../../src/host/storage/btrfs.ts";
import { closePool, openPool } from "../../src/host/storage/pool.ts";
import { homeAt } from "../../src/lib/home.ts";
import { run } from "../../src/lib/programs.ts";
import { scratchDirectory, scratchPool } from "../setup/scratch-pool.ts";

test("a copy of a pool counts its own storage, beside the original", async () => {
  const settings = { maxSize: 256 * MiB, reserve: 0 };
  const [{ home }, other] = [await scratchPool(), homeAt(await scratchDirectory())];
  await closePool(home);
  await run("cp", ["--sparse=always", home.poolFile, other.poolFile]);
  await openPool({ home, settings });
  const { root, quotas } = await openPool({ home: other, settings });
  onTestFinished(() => closePool(other));

  const account = { machineId: "m-1", disk: join(root, "disk") };
  await createSubvolume(account.disk, { group: await quotas.groupFor(account.machineId) });
  await writeFile(join(account.disk, "data"), Buffer.alloc(4 * MiB, 1));
  expect(await quotas.used(account)).toBeGreaterThanOrEqual(4 * MiB);
});
