import { appendFileSync, closeSync, mkdtempDisposableSync, openSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SHARED_STAND_IN } from "../contract/network/addresses.ts";
import { isStandIn, openStandIns } from "./stand-ins.ts";

test("names keep their addresses over a crash, and one machine cannot use up another's share", () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), "berth-"));
  const fd = openSync(join(directory.path, "table"), "a+");
  onTestFinished(() => closeSync(fd));
  const open = () => openStandIns(fd, { allowed: 2, denied: 1 });
  const greedy = { machineId: "greedy", allowed: true };
  const first = open();
  const [a = "", b, c] = ["a", "b", "c"].map((name) => first.addressOf(name, greedy));
  expect([isStandIn(a), a === b, c]).toEqual([true, false, SHARED_STAND_IN]);
  appendFileSync(fd, "\n240.9.9.9 torn gree");

  const second = open();
  expect([second.nameOf(a), second.addressOf("b", greedy), second.addressOf("c", greedy)]).toEqual(["a", b, c]);
  expect(second.nameOf("240.9.9.9")).toBeUndefined();
  const own = second.addressOf("c", { machineId: "modest", allowed: true });
  expect(open().nameOf(own)).toBe("c");
});
