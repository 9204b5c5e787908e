import { pino } from "pino";
import { expect, test } from "vitest";
import type { Host } from "../host/interface/host.ts";
import type { BootRef } from "../host/interface/machines.ts";
import type { Tenants } from "./disk-watch.ts";
import { guardHost } from "./host-disk-guard.ts";

test("a host wakes only what it paused for room, and tells of what it stopped once the pool is back", async () => {
  const boots = new Map(["a", "b", "c"].map((id) => [id, { machineId: id, generation: 1, asleep: id === "b" }]));
  const machines = {
    list: async () => [...boots.values()],
    sleep: async ({ machineId }: BootRef) => Object.assign(boots.get(machineId)!, { asleep: true }),
    wake: async ({ machineId }: BootRef) => Object.assign(boots.get(machineId)!, { asleep: false }),
    stop: async ({ machineId }: BootRef) => boots.delete(machineId),
    onExit() {},
  };
  let tenants!: Tenants;
  const disk = { protect: (same: unknown) => same, watch: (given: Tenants) => (tenants = given) };
  const host = guardHost(disk as never, { machines } as unknown as Host, pino({ level: "silent" }));
  const awake = () => [...boots.values()].filter((boot) => !boot.asleep).map((boot) => boot.machineId);
  const recovery = { cause: "", since: "" };
  const exits: string[] = [];
  host.machines.onExit(({ machineId }: BootRef) => exits.push(machineId));

  await tenants.pause();
  await tenants.pause();
  expect(awake()).toEqual([]);
  await host.machines.sleep({ machineId: "c", generation: 1 });
  tenants.bringBack(recovery);
  expect(awake()).toEqual(["a"]);

  await tenants.stop();
  expect([boots.size, exits]).toEqual([0, []]);
  tenants.bringBack(recovery);
  expect(exits).toEqual(["a", "b", "c"]);
});
