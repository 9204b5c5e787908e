// What every tier must do. A tier is let off only what its capabilities deny, and is held to denying it.
import type { Isolation } from "@berth/sdk";
import { describe } from "vitest";
import type { HomeOptions } from "../harness/homes.ts";
import { commands } from "./commands.ts";
import { disks } from "./disks.ts";
import { openTier, type Tier } from "./fixtures.ts";
import { limits } from "./limits.ts";
import { live } from "./live.ts";
import { network } from "./network.ts";

type Part = (tier: Tier) => void;

/** `own` are tests of one tier alone, which share the suite's machine. */
export async function conformance(
  isolation: Isolation,
  home: HomeOptions = { runtimes: true },
  own: { afterCommands: Part[]; last: Part[] } = { afterCommands: [], last: [] },
): Promise<void> {
  const tier = await openTier(isolation, home);
  for (const part of [commands, ...own.afterCommands, network, limits, disks, live, ...own.last])
    describe(`${isolation}: ${part.name}`, () => part(tier));
}
