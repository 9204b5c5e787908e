import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { Fields } from "../http/messages.ts";
import { classify } from "./classify.ts";
import { readContent } from "./content.ts";
import { parsePush, refusePush, whyPushFailed } from "./git-push.ts";
import { identify } from "./identify.ts";
import { previewOf } from "./preview.ts";

const RUNS = { seed: 9, numRuns: 200 };
const JSON_TYPE: Fields = [["Content-Type", "application/json"]];
const bytesOf = (body: unknown) =>
  Buffer.isBuffer(body) ? body : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));

async function read(body: unknown, { target = "/send", headers = [] as Fields } = {}) {
  const content = await readContent(headers, bytesOf(body));
  const head = { host: "api.example.test", port: 443, methods: ["POST"], target };
  return { ...head, headers, content, whole: true, push: undefined, secrets: [] };
}

async function writeOf(body: unknown, options: Parameters<typeof read>[1] & { identity?: string[] } = {}) {
  const treatment = { treatAs: undefined, idempotent: false, honoursKey: false, window: 1, wait: 1 };
  return identify(await read(body, options), { ...treatment, mode: "once", identity: options.identity ?? [] });
}
const printOf = async (...args: Parameters<typeof writeOf>) => (await writeOf(...args)).print;

async function isRead(request: string, body: unknown = "", host = "api.example.test"): Promise<boolean> {
  const [methods = "", target = ""] = request.split(" ");
  const kind = classify({ host, methods: methods.split(","), target });
  return typeof kind === "function" ? kind(await readContent([], bytesOf(body))) : kind === "read";
}

test.each<[string, unknown?, string?]>([
  ["GET /a"],
  ["GET /graphql?query={a}"],
  ["POST /shop.git/git-upload-pack"],
  ["POST /shop.git/git-receive-pack", "0000"],
  ["POST /shop.git/info/lfs/objects/batch", { operation: "download" }],
  ["POST /-/npm/v1/security/advisories/bulk"],
  ["POST /graphql", { query: '# mutation\nquery Q { a(b: "mutation {") { ...F } } fragment F on A { mutation }' }],
  ["POST /api/graphql", [{ query: "{a}" }, { query: "query {b}", variables: {} }]],
  ["POST /v1/chat/completions"],
  ["POST /v1/messages", "", "api.anthropic.com"],
  ["POST /v1/messages", { model: "m", messages: [] }],
  ["POST /oauth/token", "grant_type=client_credentials"],
  ["POST /app/installations/1/access_tokens"],
])("%s is a read", async (...request) => {
  expect(await isRead(...request)).toBe(true);
});

test.each<[string, unknown?]>([
  ["GET,DELETE /a"],
  ["PROPPATCH /a"],
  ["GET /graphql?query=mutation{a}"],
  ["POST,DELETE /graphql", { query: "{a}" }],
  ["POST /graphql", { query: ",\ufeff #query\n mutation {a}" }],
  ["POST /graphql", { query: "query Q {a} mutation M {b}", operationName: "Q" }],
  ["POST /graphql", [{ query: "{a}" }, { query: "mutation {b}" }]],
  ["POST /graphql", '{"query":"mutation {b}","\\u0071uery":"{a}"}'],
  ["POST /graphql", { query: "{a}", extensions: { persistedQuery: {} } }],
  ["POST /graphql", { query: "{a}", id: "stored" }],
  ["POST /graphql?query=mutation{a}", { query: "{a}" }],
  ["POST /send", { query: "{a}" }],
  ["POST /send", "grant_type=x"],
  ["POST /send?/graphql", { query: "{a}" }],
  ["POST /send%3f/chat/completions"],
  ["POST /v1/messages", { to: "a", text: "b" }],
  ["POST /token", { name: "a new API token" }],
  ["POST /shop.git/git-receive-pack", "0000PACK"],
])("%s is a write, with %j", async (...request) => {
  expect(await isRead(...request)).toBe(false);
});

test("JSON has one print however it is ordered, spaced or compressed, and another if it says something else", async () => {
  const object = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }));
  await fc.assert(
    fc.asyncProperty(object, fc.string({ minLength: 1 }), async (value, extra) => {
      const print = await printOf(value, { headers: JSON_TYPE });
      const other = JSON.stringify(Object.fromEntries(Object.entries(value).toReversed()), null, 2);
      expect(await printOf(gzipSync(other), { headers: [...JSON_TYPE, ["content-encoding", "gzip"]] })).toBe(print);
      expect(await printOf({ ...value, [extra]: [value[extra] ?? 0] }, { headers: JSON_TYPE })).not.toBe(print);
    }),
    RUNS,
  );
});

test("forms, queries and boundaries are canonical, and no difference is lost", async () => {
  const multipart = (boundary: string, text: string) =>
    writeOf(`--${boundary}\r\nContent-Disposition: form-data; name="to"\r\n\r\n${text}\r\n--${boundary}--\r\n`, {
      headers: [["content-type", `multipart/form-data; boundary=${boundary}`]],
      identity: ["to"],
    });
  expect(await multipart("one", "a")).toEqual(await multipart("another", "a"));
  expect((await multipart("one", "a")).key).not.toBe((await multipart("one", "b")).key);
  expect(await printOf("a=1+2&b=%41", { target: "/?x=1&y=2" })).toBe(
    await printOf("b=A&a=1%202", { target: "/?y=2&x=1" }),
  );
  for (const [a, b] of [
    ['{"id":9007199254740993}', '{"id":9007199254740992}'],
    ['{"a":1,"a":2}', '{"a":3,"a":2}'],
    ["[1,2]", "[2,1]"],
    ["a=1&a=2", "a=2&a=1"],
    ["a=%ff", "a=%fe"],
    [Buffer.of(0xff), Buffer.of(0xfe)],
  ]) {
    expect(await printOf(a), String(a)).not.toBe(await printOf(b));
  }
  expect(await printOf("{}", { headers: [["X-Amz-Target", "Delete"]] })).not.toBe(await printOf("{}"));
  expect((await writeOf("[".repeat(100_000) + "]".repeat(100_000))).whole).toBe(true);
});

test("an identity ignores fresh ids, and is not used when a field is missing", async () => {
  const identity = ["to", "order.id"];
  const keyed = (key: string): Fields => [["Idempotency-Key", key]];
  const first = await writeOf({ to: "a", order: { id: 1 }, nonce: 1 }, { identity, headers: keyed("1") });
  const again = await writeOf({ to: "a", order: { id: 1 }, nonce: 2 }, { identity, headers: keyed("2") });
  expect([first.matchedBy, first.key]).toEqual(["identity", again.key]);
  expect((await writeOf({ to: "a", order: { id: 2 } }, { identity })).key).not.toBe(first.key);
  expect((await writeOf({ to: "a", order: { id: 1 } }, { identity, target: "/other" })).key).not.toBe(first.key);
  expect(await writeOf({ to: "a", order: { id: null } }, { identity })).toMatchObject({
    matchedBy: "content",
    key: null,
  });
  expect((await writeOf({ to: "a" }, { identity, headers: keyed("1") })).matchedBy).toBe("key");
  expect((await writeOf({}, { identity: ["constructor"] })).key).toBeNull();
  expect(
    (await writeOf("", { identity: ["to", "header:Idempotency-Key"], target: "/?to=a", headers: keyed("1") }))
      .matchedBy,
  ).toBe("identity");
});

test("a preview blanks what looks like a credential", async () => {
  const headers: Fields = [
    ["Authorization", "Bearer one"],
    ["X-Api-Key", "two"],
    ["X-Note", "VALUE"],
  ];
  const request = await read(
    { text: "hello", user: { password: "three" } },
    { headers, target: "/a?access_token=four&b=c" },
  );
  const preview = previewOf(request, "https://api", [{ find: Buffer.from("VALUE"), show: Buffer.from("placeholder") }]);
  expect(JSON.stringify(preview)).not.toMatch(/one|two|three|four|VALUE/);
  expect(preview).toMatchObject({
    url: "https://api/a?access_token=[hidden]&b=c",
    body: expect.stringContaining("hello"),
  });
});

test("git's packets are read whatever the bytes, and a refusal reads back as one", async () => {
  await fc.assert(
    fc.property(fc.stringMatching(/^([0-9a-f]{4}.{0,8})*$/), (text) => {
      expect(parsePush(Buffer.from(text))).toBeUndefined();
    }),
    RUNS,
  );
  const updates = [{ from: "0".repeat(40), to: "1".repeat(40), ref: "refs/heads/fix" }];
  for (const capabilities of [["report-status"], ["report-status-v2", "side-band-64k"]]) {
    expect(whyPushFailed(refusePush({ updates, capabilities }, "held")!)).toBe("refs/heads/fix held");
  }
  expect(whyPushFailed(Buffer.from("000eunpack ok\n0016ok refs/heads/fix\n0000"))).toBeUndefined();
});
