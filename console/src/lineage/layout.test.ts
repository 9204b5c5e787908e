import type { Lineage } from "@berth/sdk";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { layOut } from "./layout.ts";

/** Each hangs from an earlier snapshot, or from none. */
const forests = fc
  .array(fc.record({ pick: fc.nat(), isMachine: fc.boolean(), isNamed: fc.boolean() }), { maxLength: 40, size: "max" })
  .map((steps) => {
    const lineage = { snapshots: [] as object[], machines: [] as object[] };
    for (const [at, { pick, isMachine, isNamed }] of steps.entries()) {
      const parent = (lineage.snapshots[pick % (lineage.snapshots.length + 1)] as { id: string })?.id ?? null;
      if (isMachine) lineage.machines.push({ id: `m-${at}`, snapshotId: parent });
      else lineage.snapshots.push({ id: `s-${at}`, parentId: parent, name: isNamed ? "n" : null, machineId: "m-1" });
    }
    return lineage as Lineage;
  });

test("everything is drawn or counted, no two share a place, and a child is right of its parent and not above", async () => {
  await fc.assert(
    fc.property(forests, fc.boolean(), (lineage, showsAll) => {
      const nodes = layOut(lineage, showsAll);
      const accounted = nodes.reduce((sum, { skipped }) => sum + 1 + skipped, 0);
      expect(accounted).toBe(lineage.snapshots.length + lineage.machines.length);
      expect(new Set(nodes.map(({ row, column }) => `${row} ${column}`)).size).toBe(nodes.length);
      for (const { parent, row, column } of nodes)
        if (parent) expect(column === parent.column + 1 && row >= parent.row).toBe(true);
    }),
    { seed: 11 },
  );
});

test("a line of 50,000 snapshots is drawn as its two ends", () => {
  const snapshots = Array.from({ length: 50_000 }, (_, at) => ({ id: `s-${at}`, parentId: `s-${at - 1}`, name: null }));
  const machines = [{ id: "m-1", snapshotId: "s-49999" }];
  expect(layOut({ snapshots, machines } as Lineage, false).map(({ skipped }) => skipped)).toEqual([0, 49_999]);
});
