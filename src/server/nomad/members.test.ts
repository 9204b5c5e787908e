import * as fc from "fast-check";
import { expect, test } from "vitest";
import { openNomad } from "./api.ts";
import { membersOf } from "./members.ts";

const node = (ID: string, more = {}) => ({
  ID,
  Name: "a",
  Status: "ready",
  SchedulingEligibility: "eligible",
  Drain: false,
  ...more,
});
const registration = (NodeID: string, CreateIndex: number, Address = "10.0.0.1") => ({
  AllocID: `alloc-${CreateIndex}`,
  NodeID,
  CreateIndex,
  Address,
  Port: CreateIndex,
});

test.for([
  [{}, { healthy: true, draining: false }],
  [{ Status: "disconnected" }, { healthy: false, draining: false }],
  [{ Status: "a status of some later Nomad" }, { healthy: false, draining: false }],
  [{ SchedulingEligibility: "ineligible" }, { healthy: false, draining: false }],
  [
    { SchedulingEligibility: "ineligible", Drain: true },
    { healthy: false, draining: true },
  ],
])("a node with %j gives a host with %j", ([standing, member]) => {
  expect(membersOf([node("n", standing)], [registration("n", 7424, "fd00::1")])).toEqual([
    { name: "a", address: "[fd00::1]:7424", ...member },
  ]);
});

test("a name that is listed several times is the newest on a node that is up, in any order", async () => {
  const nodes = [node("old", { Status: "down" }), node("new"), node("runs-no-host", { Name: "b" })];
  const listed = [registration("new", 1), registration("new", 2), registration("old", 3), registration("purged", 4)];
  await fc.assert(
    fc.property(fc.shuffledSubarray(listed, { minLength: listed.length }), (shuffled) => {
      expect(membersOf(nodes, shuffled)).toEqual([
        { name: "a", address: "10.0.0.1:2", healthy: true, draining: false },
      ]);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test.for([
  [{}, /NOMAD_ADDR is not set/],
  [{ NOMAD_ADDR: "localhost:4646" }, /NOMAD_ADDR is not the address/],
  [{ NOMAD_ADDR: "unix://relative.sock" }, /NOMAD_ADDR is not the address/],
  [{ NOMAD_ADDR: "https://user:secret@localhost" }, /^NOMAD_ADDR is not the address of a Nomad agent$/],
  [{ NOMAD_ADDR: "https://localhost", NOMAD_CACERT: "/nonexistent" }, /cannot read NOMAD_CACERT/],
] as const)("the settings %j are refused before any request", ([env, message]) => {
  expect(() => openNomad(env)).toThrow(message);
});
