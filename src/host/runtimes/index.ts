import { Isolation } from "../../contract/api/machines.ts";
import type { Home } from "../../lib/home.ts";
import type { BootSpec, MachineLimits } from "../interface/machines.ts";
import { container } from "./container/index.ts";
import { gvisor } from "./gvisor/index.ts";
import { microvm } from "./microvm/index.ts";
import type { Runtime } from "./runtime.ts";

const RUNTIMES: Partial<Record<Isolation, Runtime>> = {
  container,
  gvisor,
  microvm,
};

export function runtimeOf(isolation: Isolation): Runtime {
  const runtime = RUNTIMES[isolation];
  if (!runtime) throw new Error(`this version has no ${isolation} tier`);
  return runtime;
}

export function allowanceOf({ isolation, limits }: BootSpec): MachineLimits {
  return runtimeOf(isolation).allowance?.(limits) ?? limits;
}

/** Looked up each time, as a set-up may add one while the server runs. */
export async function installedTiers(home: Home): Promise<Isolation[]> {
  const found = await Promise.all(Isolation.options.map(async (isolation) => RUNTIMES[isolation]?.installed(home)));
  return Isolation.options.filter((_, index) => found[index]);
}
