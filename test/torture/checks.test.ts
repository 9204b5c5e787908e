// The torture's own parts. A run that passes says nothing of whether they could fail.
import { expect, test } from "vitest";
import { changeFile, differences, emptyDisk, miscounts } from "./model.ts";
import { readOptions } from "./options.ts";
import { planSteps } from "./plan.ts";

test("an acknowledged write must be there, and one that was cut off may be", async () => {
  const disk = emptyDisk();
  const write = (name: string, digest: string, work = async () => {}) => changeFile(disk, name, { to: [digest] }, work);
  for (const name of ["kept", "lost", "stale", "cut"]) await write(name, "old");
  await write("stale", "new");
  await expect(write("cut", "new", () => Promise.reject(new Error("cut off")))).rejects.toThrow("cut off");
  for (const cut of ["old", "new"]) {
    const found = new Map(Object.entries({ kept: "old", stale: "old", cut, stray: "new" }));
    expect(differences(disk, found)).toEqual(["lost is lost", "stale has the wrong content", "stray should not exist"]);
  }
});

test("an effect may be missing only if it was not acknowledged, and may never be there twice", () => {
  const attempts = new Map(
    Object.entries({ once: true, lost: true, cut: false, twice: false }).map(([token, acknowledged]) => [
      token,
      { taskId: "t", acknowledged },
    ]),
  );
  expect(miscounts(attempts, ["once", "twice", "twice", "stray"])).toEqual([
    "lost is lost",
    "twice is there 2 times",
    "stray was never asked for",
  ]);
});

test("the seed alone decides the plan", () => {
  const plan = (seed: number) => [
    ...planSteps(seed, { a: { weight: 3 }, b: { weight: 2 } }, { c: { weight: 2 } }).take(20),
  ];
  expect(plan(1)).toEqual(plan(1));
  expect(plan(1)).not.toEqual(plan(2));
});

test.for([
  ["--seed x", '--seed must be a whole number from 0 to 4294967295, not "x"'],
  ["--clients 0", "--clients must be a whole number from 1 to 32"],
  ["--duration soon", "--duration must be from 1s to 1d"],
  ["--steps 5 --duration 5s", "cannot both be given"],
  ["--sead 1", "--sead"],
] as const)("%s is refused", ([line, message]) => {
  expect(() => readOptions(line.split(" "))).toThrow(message);
});
