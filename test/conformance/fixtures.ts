import type { Command, Isolation, Machine, NewMachine } from "@berth/sdk";
import { expect } from "vitest";
import { TIERS } from "../../src/contract/tiers.ts";
import type { HomeOptions } from "../harness/homes.ts";
import { createOutside } from "../network/outside.ts";

export const MEMORY = "512M";

export type Tier = Awaited<ReturnType<typeof openTier>>;

/** One server, and one machine `dev` that all tests share and leave running: an emulated machine is slow to boot. */
export async function openTier(isolation: Isolation, home: HomeOptions) {
  const outside = await createOutside(undefined, home);
  const size: NewMachine = { isolation, memory: MEMORY, disk: "1G", pids: 256, cpus: 1 };
  const test = outside.test.extend<{ dev: Machine; quietLog: undefined }>({
    dev: [
      async ({ server }, use) => use(await server.berth.machines.create({ name: "dev", ...size })),
      { scope: "file" },
    ],
    quietLog: [
      async ({ server }, use) => {
        const before = server.log().length;
        await use(undefined);
        expect(server.log().slice(before)).not.toMatch(/"level":"(error|fatal)"/);
      },
      { auto: true },
    ],
  });
  return { ...outside, test, isolation, size, can: TIERS[isolation] };
}

export async function soFar(command: Command): Promise<string> {
  const chunks = await Array.fromAsync(command.output({ follow: false }));
  return Buffer.concat(chunks.map((chunk) => chunk.data)).toString();
}
