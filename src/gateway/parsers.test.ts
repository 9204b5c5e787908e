import { Duplex } from "node:stream";
import { connect } from "node:tls";
import { decode, encode } from "dns-packet";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseClientHello } from "./client-hello.ts";
import { answerQuery } from "./dns.ts";
import { addressRequest } from "./http/addressing.ts";
import { classifyOpening } from "./opening.ts";
import { Refusal } from "./refusals.ts";

const SEEDED = { seed: 4, numRuns: 3000 };

const hello = await new Promise<Buffer>((write) => {
  connect({ socket: new Duplex({ read() {}, write }), servername: "api.test", ALPNProtocols: ["h2", "http/1.1"] });
});

const u16 = (value: number) => Buffer.from([value >> 8, value & 0xff]);
const vector = (bytes: Buffer) => Buffer.concat([u16(bytes.length), bytes]);
const record = (bytes: Buffer) => Buffer.concat([Buffer.from([22, 3, 1]), vector(bytes)]);
const nameEntry = (name: string) => Buffer.concat([Buffer.from([0]), vector(Buffer.from(name))]);

function helloWith(...extensions: [number, Buffer][]): Buffer {
  const list = Buffer.concat(extensions.flatMap(([type, data]) => [u16(type), vector(data)]));
  const body = Buffer.concat([Buffer.alloc(35), vector(u16(0x1301)), Buffer.from([1, 0]), vector(list)]);
  return record(Buffer.concat([Buffer.from([1, 0]), vector(body)]));
}

const mutationsOf = (seed: Buffer) =>
  fc.array(fc.tuple(fc.nat(Math.min(seed.length - 1, 300)), fc.nat(255)), { maxLength: 4 }).map((changes) => {
    const bytes = Buffer.from(seed);
    for (const [at, value] of changes) bytes[at] = value;
    return bytes;
  });

test("a real hello is read however it is split into records, and never before it is whole", async () => {
  const message = hello.subarray(5);
  await fc.assert(
    fc.property(fc.uniqueArray(fc.integer({ min: 1, max: message.length - 1 })), fc.nat(), (cuts, short) => {
      const edges = [0, ...cuts.sort((a, b) => a - b)];
      const bytes = Buffer.concat(edges.map((from, i) => record(message.subarray(from, edges[i + 1]))));
      expect(parseClientHello(bytes)).toEqual({
        serverName: "api.test",
        protocols: ["h2", "http/1.1"],
        encrypted: false,
      });
      expect(parseClientHello(bytes.subarray(0, short % bytes.length))).toBe("incomplete");
    }),
    { ...SEEDED, numRuns: 500 },
  );
});

test("a hello with two names is malformed, and an encrypted one is noticed", () => {
  const named = (...names: string[]): [number, Buffer] => [0, vector(Buffer.concat(names.map(nameEntry)))];
  expect(parseClientHello(helloWith(named("a"), named("b")))).toBe("malformed");
  expect(parseClientHello(helloWith(named("a", "b")))).toBe("malformed");
  expect(parseClientHello(helloWith(named("a"), [0xfe0d, u16(0)]))).toMatchObject({ serverName: "a", encrypted: true });
  expect(classifyOpening(Buffer.concat([Buffer.from([21, 3, 1, 0, 2, 1, 90]), hello]))).toEqual({ kind: "malformed" });
});

test("damaged TLS is never taken for another protocol, and no bytes make the classifier throw", async () => {
  await fc.assert(
    fc.property(
      fc.oneof(
        mutationsOf(hello),
        fc.uint8Array().map((each) => Buffer.from(each)),
      ),
      (bytes) => {
        const result = classifyOpening(bytes);
        const kind = typeof result === "string" ? result : result.kind;
        if (bytes[0] === 22 && bytes[1] === 3) expect(["tls", "malformed", "incomplete"]).toContain(kind);
      },
    ),
    SEEDED,
  );
});

test.each([
  ["GET / HTTP/1.1\r\n", { kind: "http1" }],
  ["\r\nget\t/ http/1.1\n", { kind: "http1" }],
  ["SSH-2.0-x / HTTP/1.1\r\n", { kind: "http1" }],
  ["SSH-2.0-OpenSSH\r\n", { kind: "ssh" }],
  ["GET key\r\n", { kind: "other" }],
  ["\0\0\0\x08\x04\xd2\x16\x2f", { kind: "other" }],
  ["GET /lon", "incomplete"],
  ["GE", "unsure"],
])("%j opens as %j", (text, expected) => {
  expect(classifyOpening(Buffer.from(text, "latin1"))).toEqual(expected);
});

test("any DNS message gets a well-formed answer or none, and only clean names are looked up", async () => {
  const query = encode({ type: "query", id: 7, questions: [{ type: "A", name: "Api.test" }] });
  const lookUp = (name: string) => {
    expect(name).toMatch(/^[a-z0-9_.-]+$/);
    return { address: "240.1.2.3", ttl: 1 };
  };
  expect(decode(answerQuery(query, lookUp)!).answers).toMatchObject([{ name: "Api.test", data: "240.1.2.3" }]);
  await fc.assert(
    fc.property(
      fc.oneof(
        mutationsOf(query),
        fc.uint8Array({ maxLength: 60 }).map((each) => Buffer.from(each)),
      ),
      (bytes) => {
        const answer = answerQuery(bytes, lookUp);
        if (answer) expect(decode(answer)).toMatchObject({ type: "response", id: bytes.readUInt16BE() });
      },
    ),
    { ...SEEDED, numRuns: 10_000 },
  );
});

test("an accepted request names its connection's host, as a URL parser reads it", async () => {
  const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 3 });
  const authority = fc.oneof(
    fc.constant("a.test"),
    text("a.test", "A.TEST", "b.test", ":", "443", "@", ".", "\\", "#", " "),
  );
  const target = fc.oneof(
    fc.constant("/"),
    authority.map((each) => `https://${each}/x`),
  );
  let accepted = 0;
  await fc.assert(
    fc.property(target, fc.array(authority, { maxLength: 2 }), (sent, authorities) => {
      const result = addressRequest(
        { method: "GET", target: sent, authorities },
        { host: "a.test", port: 443, serverName: "a.test" },
      );
      if (result instanceof Refusal) return;
      accepted += 1;
      expect(new URL(`https://${result.authority}${result.request.target}`).host).toMatch(/^a\.test\.?$/);
    }),
    SEEDED,
  );
  expect(accepted).toBeGreaterThan(100);
});
