// Programs for E2B's Python clients, which test/e2b/fetch-clients installs.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { test } from "../harness/index.ts";
import { TEST_CACHE } from "../harness/scratch.ts";
import { pointClientsAt } from "./clients.ts";

const CLIENTS = join(TEST_CACHE, "e2b-clients");

test.for([
  ["current", "sync_client.py"],
  ["current", "async_client.py"],
  ["older", "sync_client.py"],
])("the %s Python client runs %s", async ([release, program], { server, berth }) => {
  const python = join(CLIENTS, release, "bin/python");
  expect(existsSync(python), "run test/e2b/fetch-clients").toBe(true);
  const env = await pointClientsAt(server);
  const { stdout } = await promisify(execFile)(python, ["-B", join(import.meta.dirname, program), release], { env });
  expect(stdout).toBe("done\n");
  expect(await berth.machines.list().toArray()).toEqual([]);
});
