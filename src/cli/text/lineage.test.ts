import type { Lineage, Snapshot } from "@berth/sdk";
import { expect, test } from "vitest";
import { drawLineage } from "./lineage.ts";

const snapshot = (id: string, parentId: string | null) =>
  ({ id, parentId, name: id, machineName: "dev", bytes: 0, createdAt: new Date().toISOString() }) as Snapshot;
const machine = (name: string, snapshotId: string | null) =>
  ({ id: name, name, snapshotId, state: "running", forkedFrom: null }) as const;
const shapeOf = (lineage: Lineage) => drawLineage(lineage).map((line) => line.replace(/ {2}\(.*/, ""));

test("descent runs straight down, branches are indented, and an orphan is a root", () => {
  const snapshots = [snapshot("a", null), snapshot("b", "a"), snapshot("c", "a"), snapshot("lost", "deleted")];
  const machines = [machine("dev", "c"), machine("try-1", "c"), machine("old", "b"), machine("fresh", null)];
  expect(shapeOf({ snapshots, machines })).toEqual([
    "○ dev@a",
    "├─○ dev@b",
    "│ ● old",
    "○ dev@c",
    "├─● try-1",
    "● dev",
    "",
    "○ dev@lost",
    "",
    "● fresh",
  ]);
});

test("a chain of 20,000 snapshots is drawn no wider than one", () => {
  const snapshots = Array.from({ length: 20_000 }, (_, at) => snapshot(`${at}`, `${at - 1}`));
  expect(shapeOf({ snapshots, machines: [] }).filter((line) => line.startsWith("○"))).toHaveLength(20_000);
});
