import { vi } from "vitest";
import { ownDisk, ownKernel } from "../microvm/promises.ts";
import { damagedMemory, savedMemory } from "../microvm/saved-memory.ts";
import { conformance } from "./suite.ts";

// Emulated, on a host that runs other tests too.
vi.setConfig({ testTimeout: 600_000 });

await conformance(
  "microvm",
  { runtimes: true },
  { afterCommands: [ownKernel, savedMemory], last: [damagedMemory, ownDisk] },
);
