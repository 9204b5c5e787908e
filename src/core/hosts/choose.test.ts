import * as fc from "fast-check";
import { expect, test } from "vitest";
import { GiB } from "../../contract/units.ts";
import { type Candidate, chooseHost, objection, type Wish } from "./choose.ts";

const SEEDED = { seed: 13, numRuns: 500 };
const gib = (min: number, max: number) => fc.integer({ min, max }).map((count) => count * GiB);

const hosts: fc.Arbitrary<Candidate[]> = fc.uniqueArray(
  fc.record({
    name: fc.constantFrom("a", "b", "c", "d", "e"),
    closed: fc.constantFrom(undefined, undefined, undefined, "it is lost"),
    capacity: fc.record({
      cpus: fc.integer({ min: 1, max: 8 }),
      memory: gib(2, 16),
      memoryAvailable: gib(0, 8),
      diskRoom: gib(0, 4),
      tiers: fc.constantFrom<Wish["isolation"][]>(["container"], ["container", "gvisor"]),
    }),
    promised: gib(0, 24),
    hasData: fc.boolean(),
    hasImage: fc.boolean(),
  }),
  { selector: (host) => host.name },
);

const wishes: fc.Arbitrary<Wish> = fc.record({
  isolation: fc.constantFrom("container", "gvisor"),
  cpus: fc.integer({ min: 1, max: 3 }),
  memory: gib(1, 4),
  starts: fc.boolean(),
  hasDisk: fc.boolean(),
  stranded: fc.constantFrom(undefined, undefined, "nothing can be fetched"),
  overcommit: fc.constantFrom(1, 2, 20),
});

test("the chosen host is open, has the tier and the room, and can get the data", async () => {
  await fc.assert(
    fc.property(hosts, wishes, (all, wish) => {
      const host = chooseHost(all, wish);
      expect(host !== undefined).toBe(all.some((each) => !objection(each, wish)));
      if (!host) return;
      expect(host.closed).toBeUndefined();
      expect(host.capacity.tiers).toContain(wish.isolation);
      expect(host.capacity.cpus >= wish.cpus && host.capacity.memory >= wish.memory).toBe(true);
      if (wish.starts) expect(host.promised + wish.memory).toBeLessThanOrEqual(wish.overcommit * host.capacity.memory);
      if (wish.stranded) expect([host.hasData, host.hasImage]).toEqual([true, true]);
      if (host.capacity.diskRoom === 0) expect([wish.hasDisk, host.hasData]).toEqual([true, true]);
    }),
    SEEDED,
  );
});

test("a host that has the data and can take the machine always wins, in whatever order they are listed", async () => {
  await fc.assert(
    fc.property(hosts, wishes, (all, wish) => {
      const host = chooseHost(all, wish);
      expect(chooseHost(all.toReversed(), wish)).toBe(host);
      if (all.some((each) => each.hasData && !objection(each, wish))) expect(host?.hasData).toBe(true);
    }),
    SEEDED,
  );
});

test("like hosts fill evenly and completely, and one that lacks the image joins in before the others are full", async () => {
  await fc.assert(
    fc.property(fc.integer({ min: 2, max: 6 }), fc.boolean(), (count, allHaveImage) => {
      const capacity = { cpus: 2, memory: 4 * GiB, memoryAvailable: GiB, diskRoom: GiB, tiers: ["container" as const] };
      const all = Array.from({ length: count }, (_, index) => {
        return {
          name: `h${index}`,
          closed: undefined,
          capacity,
          promised: 0,
          hasData: true,
          hasImage: allHaveImage || index === 0,
        };
      });
      const wish = {
        isolation: "container",
        cpus: 1,
        memory: GiB,
        starts: true,
        hasDisk: false,
        stranded: undefined,
        overcommit: 3,
      } as const;
      for (let host = chooseHost(all, wish); host; host = chooseHost(all, wish)) {
        Object.assign(host, { promised: host.promised + GiB, hasImage: true });
        const loads = all.map((each) => each.promised);
        expect(Math.max(...loads) - Math.min(...loads)).toBeLessThanOrEqual((allHaveImage ? 1 : 5) * GiB);
      }
      expect(all.map((each) => each.promised)).toEqual(all.map(() => 12 * GiB));
    }),
    SEEDED,
  );
});
