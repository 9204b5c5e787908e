// What a test on real machines imports.
import type { Berth, Machine } from "@berth/sdk";
import { test as base, expect } from "vitest";
import { type ServerOptions, startServer, type TestServer } from "./server.ts";

export { ROOT, startServer, type TestServer } from "./server.ts";

/** For `expect.poll`. Long, since it bounds a failure and promises no speed. */
export const PATIENCE = { timeout: 60_000, interval: 100 };

/**
 * `test`, with a server for the whole file. `berth` is its client, and `machine` a new machine.
 * Every machine and snapshot is deleted after each test, and an error in the server's log fails it.
 */
export function testWith(options: ServerOptions | (() => Promise<ServerOptions>)) {
  return base.extend<{ server: TestServer; berth: Berth; machine: Machine }>({
    server: [
      // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
      async ({}, use) => {
        await using server = await startServer(typeof options === "function" ? await options() : options);
        await use(server);
      },
      { scope: "file" },
    ],
    async berth({ server }, use) {
      const before = server.log().length;
      await use(server.berth);
      await Promise.all(
        (await server.berth.machines.list().toArray()).map((machine) => machine.delete().catch(unlessGone)),
      );
      for (const { id } of await server.berth.snapshots.list().toArray())
        await server.berth.snapshots.delete(id).catch(unlessGone);
      expect(
        server
          .log()
          .slice(before)
          .match(/^.*"level":"(error|fatal)".*$/gm) ?? [],
      ).toEqual([]);
    },
    machine: async ({ berth }, use) => use(await berth.machines.create()),
  });
}

export const test = testWith({});

function unlessGone(error: { code?: string }): void {
  if (error.code !== "not_found") throw error;
}

/** Runs a script that must succeed, stopping at its first failure, and returns what it printed. */
export async function sh(
  machine: Pick<Machine, "exec">,
  script: string,
  options: { user?: string } = {},
): Promise<string> {
  const { exitCode, stdout, stderr, reason } = await machine.exec(`set -e -o pipefail\n${script}`, options);
  expect(exitCode, `${script}\n${stdout}${stderr}${reason ?? ""}`).toBe(0);
  return stdout.trimEnd();
}
