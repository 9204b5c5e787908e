import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compilePolicy } from "./decide.ts";
import { WRITE_MODES, type WritePolicy } from "./policy.ts";
import { scrutinyOf, treatmentOf } from "./writes.ts";

const API = { host: "api.example.test", port: 443 };
const policyOf = (writes: Partial<WritePolicy>) =>
  compilePolicy({
    machineName: "dev",
    mode: "open",
    allow: [],
    deny: [],
    secrets: [],
    writes: { rules: [], speculative: false, recorded: [], ...writes },
  });
const treat = (writes: Partial<WritePolicy>, target: string, ...methods: string[]) =>
  treatmentOf(policyOf(writes), API, { target, methods: methods.length > 0 ? methods : ["POST"] });

test("each setting comes from the most specific rule, and a doubtful request gets the stricter", () => {
  const rules: WritePolicy["rules"] = [
    { rule: "*.example.test", writes: "ask", identity: ["to"] },
    { rule: "POST api.example.test/send", writes: "once" },
    { rule: "api.example.test/admin", writes: "deny" },
    { rule: "POST api.example.test/search", treatAs: "read" },
  ];
  expect(treat({ rules }, "/send?x=1")).toMatchObject({ mode: "once", identity: ["to"] });
  expect(treat({ rules }, "/send/more")?.mode).toBe("ask");
  expect(treat({ rules }, "/send", "POST", "DELETE")?.mode).toBe("ask");
  expect(treat({ rules }, "/send/../admin/users")?.mode).toBe("deny");
  expect(treat({ rules }, "/search")?.treatAs).toBe("read");
  expect(treat({ rules }, "/search/../send")?.treatAs).toBeUndefined();
  expect(treat({ rules: [{ rule: "other.example.test", writes: "ask" }] }, "/")).toBeUndefined();
  expect(treat({ rules: [{ rule: API.host, identity: ["id"] }] }, "/")?.mode).toBe("once");
});

test("the order of rules never matters, and a request that needs leave is on a connection that is guarded", async () => {
  const rule = fc.record({
    rule: fc
      .tuple(
        fc.constantFrom("", "POST "),
        fc.constantFrom("*", "*.example.test", API.host),
        fc.constantFrom("", "/*", "/a", "/a/*"),
      )
      .map((parts) => parts.join("")),
    writes: fc.constantFrom(undefined, ...WRITE_MODES),
    identity: fc.constantFrom(undefined, ["a"], ["b"]),
  });
  const rules = fc.uniqueArray(rule, { selector: (each) => each.rule });
  await fc.assert(
    fc.property(
      rules,
      fc.constantFrom(undefined, ...WRITE_MODES),
      fc.constantFrom("/", "/a", "/a/b", "/b/../a"),
      (all, mode, target) => {
        const treatment = treat({ rules: all, mode }, target);
        expect(treat({ rules: all.toReversed(), mode }, target)).toEqual(treatment);
        const scrutiny = scrutinyOf(policyOf({ rules: all, mode }), API);
        if (treatment?.mode === "ask" || treatment?.mode === "deny") expect(scrutiny).toBe("guarded");
        expect(scrutiny === "none").toBe(treatment === undefined);
      },
    ),
    { seed: 9, numRuns: 300 },
  );
});
