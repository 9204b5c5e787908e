import { posix } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compilePolicy, decide, decideLookup, type Outbound } from "./decide.ts";
import { matchesWildcard } from "./paths.ts";
import { closedPolicy, type Policy } from "./policy.ts";

const SEEDED = { seed: 4, numRuns: 2000 };
const compile = (some: Partial<Policy>) =>
  compilePolicy({ ...closedPolicy("dev"), mode: "allowlist", ...some }, { "@npm": ["mirror.test"] });

/** `[METHOD ]HOST:PORT[/PATH]` */
function outbound(text: string): Outbound {
  const [, method, host = "", port, target = ""] = /^(?:(\S+) )?([^:]+):(\d+)(.*)$/.exec(text)!;
  return { host, port: Number(port), request: method ? { method, target } : undefined };
}

test.each([
  ["a.test", "a.test:80", true],
  ["a.test", "a.test:22", false],
  ["a.test", "xa.test:443", false],
  ["a.test:22", "a.test:443", false],
  ["*.a.test", "x.y.a.test:443", true],
  ["*.a.test", "a.test:443", false],
  ["*.a.test", "x.a.test.evil.test:443", false],
  ["1*", "192.0.2.9:443", false],
  ["192.0.2.0/24:22", "192.0.2.9:22", true],
  ["192.0.2.0/24:22", "192.0.3.9:22", false],
  ["*:*", "berth.internal:80", false],
  ["GET a.test", "POST a.test:443/", false],
  ["a.test/v1", "GET a.test:443/v1?x=/..", true],
  ["a.test/v1", "GET a.test:443/v1/x", false],
  ["a.test/v1/*", "GET a.test:443/v%31/x", true],
  ["a.test/v1/*", "GET a.test:443/v1/..;/x", false],
  ["a.test/v1/*", "GET a.test:443/v1/%252e%252e/x", false],
  ["a.test/v1/*", "GET a.test:443/x/../v1/y", false],
  ["a.test/a%2fb/*", "GET a.test:443/a%2Fb/c", true],
  ["a.test/o/r.git", "GET a.test:443/o/r.git/info/refs", true],
  ["a.test/o/r.git", "GET a.test:443/o/r.git2/info/refs", false],
  ["a.test/o/r.git", "POST a.test:443/o/r/git-upload-pack", true],
  ["a.test/o/r.git", "GET a.test:443/o/r/settings", false],
  ["a.test/o/r", "GET a.test:443/o/r.git/info/refs?service=git-upload-pack", true],
  ["a.test/o/r", "POST a.test:443/o/r/git-receive-pack", true],
  ["a.test/o/r", "GET a.test:443/o/r/sub/info/refs", false],
  ["a.test/o/r", "GET a.test:443/o/r/info/lfs/../../../else/info/refs", false],
])("allow %s: %s is %s", (rule, text, allowed) => {
  expect(decide(compile({ allow: [rule] }), outbound(text)).allowed).toBe(allowed);
});

test.each([
  "/admin",
  "/admin/",
  "/ADMIN/x",
  "//admin",
  "/x/../admin",
  "/%61dmin",
  "/admin;a",
  "/x/..%5cadmin",
  "/admin%00",
])("a denied path is denied as %s", (path) => {
  const policy = compile({ mode: "open", deny: ["GET a.test/admin"] });
  expect(decide(policy, outbound(`HEAD a.test:443${path}`))).toMatchObject({
    allowed: false,
    rule: "GET a.test/admin",
  });
  expect(decide(policy, outbound("GET a.test:443/administrator")).allowed).toBe(true);
});

test("a preset answers for its hosts, and a secret allows its rules and is usable only there", () => {
  const secret = { name: "s", variable: "S", placeholder: "p", value: "v", rules: ["a.test/v1/*"] };
  const policy = compile({ allow: ["@npm", "GET a.test"], secrets: [secret] });
  expect(decide(policy, outbound("mirror.test:443"))).toMatchObject({
    rule: "@npm",
    viaPreset: true,
    needsRequests: false,
  });
  expect(decide(policy, outbound("POST a.test:443/v1/x"))).toMatchObject({
    viaPreset: false,
    secrets: [{ name: "s" }],
  });
  expect(decide(policy, outbound("GET a.test:443/v2"))).toMatchObject({ allowed: true, secrets: [] });
});

const joined = (...parts: string[][]) =>
  fc.tuple(...parts.map((each) => fc.constantFrom(...each))).map((all) => all.join(""));
const rule = joined(
  ["", "", "GET ", "POST "],
  ["a.test", "*.test", "b.test", "*"],
  ["", ":22", ":*"],
  ["", "", "/x", "/x/*"],
);
const path = fc
  .array(fc.constantFrom("x", "y", "..", ".", "", "%2e%2e", "..%2f", "..\\", "%78"), { minLength: 1, maxLength: 5 })
  .map((segments) => `/${segments.join("/")}`);
const request = fc
  .tuple(joined(["GET ", "POST "], ["a.test", "b.test", "c.example"], [":443", ":22"]), path)
  .map((parts) => outbound(parts.join("")));
const policies = fc.record({
  mode: fc.constantFrom("allowlist" as const, "open" as const),
  allow: fc.array(rule, { maxLength: 4 }),
  deny: fc.array(rule, { maxLength: 2 }),
});

test("deny wins, closed allows nothing, and the order of rules never matters", async () => {
  await fc.assert(
    fc.property(policies, rule, request, (policy, extra, sent) => {
      const allows = (change: Partial<Policy>) => decide(compile({ ...policy, ...change }), sent).allowed;
      expect(allows({ mode: "closed" })).toBe(false);
      expect(allows({ allow: policy.allow.toReversed(), deny: policy.deny.toReversed() })).toBe(allows({}));
      expect(allows({ mode: "allowlist", allow: [extra], deny: [extra] })).toBe(false);
      if (allows({})) expect(allows({ allow: [...policy.allow, extra] })).toBe(true);
      else expect(allows({ deny: [...policy.deny, extra] })).toBe(false);
    }),
    SEEDED,
  );
});

test.each(["/o/r", "/o/r.git", "/o/r.git/git-receive-pack"])("denying %s stops a push under either name", (denied) => {
  const policy = compile({ allow: ["a.test"], deny: [`a.test${denied}`] });
  const pushes = (name: string) => decide(policy, outbound(`POST a.test:443/o/${name}/git-receive-pack`)).allowed;
  expect(["r", "r.git", "R.GIT", "r2"].map(pushes)).toEqual([false, false, false, true]);
});

test("the verdicts on a look-up, a connection and its requests agree", async () => {
  await fc.assert(
    fc.property(policies, request, (written, sent) => {
      const policy = compile(written);
      const [connection, each] = [decide(policy, { ...sent, request: undefined }), decide(policy, sent)];
      if (each.allowed) expect([connection.allowed, decideLookup(policy, sent.host)]).toEqual([true, undefined]);
      // What is relayed unread could carry any request.
      if (connection.allowed && !connection.needsRequests) expect(each.allowed).toBe(true);
    }),
    SEEDED,
  );
});

test("no allowed path leaves its directory, as a URL parser or a file server reads it", async () => {
  const policy = compile({ allow: ["a.test/x/*"] });
  await fc.assert(
    fc.property(path, (rest) => {
      fc.pre(decide(policy, outbound(`GET a.test:443/x${rest}`)).allowed);
      expect(new URL(`https://a.test/x${rest}`).pathname).toMatch(/^\/(x|%78)(\/|$)/);
      expect(posix.normalize(decodeURIComponent(`/x${rest}`))).toMatch(/^\/x(\/|$)/);
    }),
    SEEDED,
  );
});

test("wildcards match as the regular expression does", async () => {
  const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  await fc.assert(
    fc.property(text("a", "b", "*"), text("a", "b"), (pattern, subject) => {
      expect(matchesWildcard(pattern, subject)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(subject));
    }),
    SEEDED,
  );
});
