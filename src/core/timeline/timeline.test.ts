import * as fc from "fast-check";
import { type Kysely, sql } from "kysely";
import { expect, test } from "vitest";
import { openTestStore } from "../../../test/harness/stores.ts";
import type { Decision } from "../../contract/network/control.ts";
import { verifyExport } from "../../contract/timeline/export.ts";
import { plainText } from "../../lib/plain-text.ts";
import type { Tables } from "../../store/tables.ts";
import { summariseBursts } from "../network/decisions.ts";
import { createAllowance } from "./allowance.ts";
import { keepable } from "./content.ts";
import { createMask } from "./mask.ts";
import { eventsBetween } from "./read.ts";
import { record } from "./record.ts";
import { expireEvents, forgetDeletedProjects } from "./retention.ts";
import type { Scope } from "./scope.ts";
import { summarise } from "./summary.ts";
import { verifyChain } from "./verify.ts";

const SEEDED = { seed: 8, numRuns: 100 };
const by = { projectId: "p-1", actor: "key:test" };
const scopeOf = (view: Scope["view"], id: string): Scope => ({ view, id, projectId: "p-1" });
const [project, machine, task] = [scopeOf("project", "p-1"), scopeOf("machine", "m-0"), scopeOf("task", "t-0")];
const anyText = fc.string({
  unit: fc.oneof(fc.string({ unit: "binary", maxLength: 1 }), fc.constantFrom(..."\"'*:^-()\0\x1b \ud800".split(""))),
});

/** Twelve events, numbered from 1. Machine m-0 has the odd ones, and task t-0 every third. */
async function open() {
  const { db } = await openTestStore();
  await db.insertInto("projects").values({ id: "p-1", name: "one", createdAt: 0 }).execute();
  const step = (n: number) => ({ kind: "step.done", machineId: `m-${n % 2}`, taskId: `t-${n % 3}`, data: { n } });
  await db
    .transaction()
    .execute((each) => Promise.all(Array.from({ length: 12 }, (_, n) => record(each, by, step(n)))));
  return db;
}

const read = (db: Kysely<Tables>, scope: Scope, filter = {}) =>
  Array.fromAsync(eventsBetween(db, scope, filter, { after: 0, through: 1e9 }));

test.for([
  ["an edit", `update events set data = '{"n":99}' where seq = 7`, /event 7 was altered/],
  ["data that is no JSON", `update events set data = '{' where seq = 7`, /event 7 was altered/],
  ["a deletion", "delete from events where seq = 7", /missing|the end is not/],
  ["a move", "update events set seq = 99 where seq = 1", /out of order/],
  ["a cut front", "delete from events where seq < 2", /missing/],
  ["a cut tail", "delete from events where seq > 6", /the end is not/],
  ["a lost record of the ends", "delete from chains", /the end is not/],
] as const)("every view shows %s", async ([, statement, problem]) => {
  await using db = await open();
  for (const scope of [project, machine, task]) expect(await verifyChain(db, scope)).toMatchObject({ intact: true });
  await sql.raw(statement).execute(db);
  for (const scope of [project, machine, task]) {
    expect(await verifyChain(db, scope)).toMatchObject({ intact: false, problem: expect.stringMatching(problem) });
  }
});

test("a tail that was cut with care shows only against an anchor", async () => {
  await using db = await open();
  const anchor = (await verifyChain(db, project)).head ?? "";
  await sql`delete from events where seq = 12`.execute(db);
  await sql`update chains set length = 11, head = (select hash from events where seq = 11) where id = 'p-1'`.execute(
    db,
  );
  expect(await verifyChain(db, project)).toMatchObject({ intact: true });
  expect(await verifyChain(db, project, { anchor })).toMatchObject({
    intact: false,
    problem: expect.stringContaining("anchor"),
  });
});

test("a deleted project's events go afterwards, in batches, and no other's", async () => {
  await using db = await open();
  const gone = { ...by, projectId: "p-0" };
  await db.insertInto("projects").values({ id: "p-0", name: "gone", createdAt: 0 }).execute();
  for (let n = 0; n < 210; n++) await record(db, gone, { kind: "step.done" });
  await read(db, project, { search: "step" });
  const left = async (table: string) => (await sql`select 1 from ${sql.id(table)}`.execute(db)).rows.length;
  await db.deleteFrom("projects").where("id", "=", "p-0").execute();
  expect(await left("events")).toBe(222);
  await expect(record(db, gone, { kind: "step.done" })).rejects.toThrow(/foreign key/i);
  await forgetDeletedProjects(db);
  expect([await left("events"), await left("eventIndex")]).toEqual([12, 12]);
  expect(await verifyChain(db, project)).toMatchObject({ intact: true, events: 12 });
});

test("retention leaves chains that verify, and takes events out of the index", async () => {
  await using db = await open();
  expect(await read(db, project, { search: "step" })).toHaveLength(12);
  await sql`update events set time = 0 where seq <= 5 or seq = 9`.execute(db);
  const [ninth] = await read(db, project).then((events) => events.slice(8));
  await expireEvents(db, 1000);
  expect((await read(db, project, { search: "step" })).map(({ cursor }) => cursor).join()).toBe("6,7,8,9,10,11,12");
  expect((await sql`select rowid from "eventIndex"`.execute(db)).rows).toHaveLength(7);
  expect(await verifyChain(db, task)).toMatchObject({ intact: true, events: 2, expired: 2 });
  expect(await verifyChain(db, project)).toMatchObject({
    events: 3,
    problem: `event ${ninth?.cursor} was altered: it does not match its hash`,
  });

  await expireEvents(db, Date.now() + 1000);
  await record(db, by, { kind: "step.done", taskId: "t-0" });
  expect(await verifyChain(db, project)).toMatchObject({ intact: true, events: 1, expired: 12 });
  expect(await read(db, task, { kind: ["step"] })).toHaveLength(1);
  expect(await db.selectFrom("chains").select("id").where("id", "like", "m-%").execute()).toEqual([]);
});

test("an export of any view verifies by itself, and not once a line is changed, dropped or moved", async () => {
  await using db = await open();
  for (const scope of [project, machine, task]) {
    const events = await read(db, scope);
    const lines = events.map((event) => JSON.stringify(event));
    const anchor = events.at(-1)?.hash;
    expect(await verifyExport(lines, anchor)).toMatchObject({ intact: true, chain: scope.id, fromStart: true });
    expect(await verifyExport(lines.slice(1))).toMatchObject({ intact: true, fromStart: false });
    for (const changed of [
      lines.with(1, lines[1]?.replace("key:test", "key:else") ?? ""),
      lines.with(1, lines[1]?.replace("{", '{"more":1,') ?? ""),
      lines.toSpliced(1, 1),
      lines.toReversed(),
      lines.slice(0, -1),
      [...lines, "{"],
      [],
    ]) {
      expect((await verifyExport(changed, anchor)).intact).toBe(false);
    }
  }
});

test("any data keeps the chain whole, and any text can be searched for", async () => {
  await using db = await open();
  const property = fc.asyncProperty(anyText, fc.jsonValue({ stringUnit: "binary" }), async (text, value) => {
    await record(db, { ...by, actor: text }, { kind: "note.made", data: { text: `x${text}`, value }, summary: text });
    const [last] = (await read(db, project)).slice(-1);
    expect(last?.summary).toMatch(/^\P{Cc}+$/u);
    expect((await read(db, project, { search: `x${text}` })).at(-1)).toEqual(last);
    await read(db, project, { search: text });
  });
  await fc.assert(property, { ...SEEDED, numRuns: 60 });
  expect(await verifyChain(db, project)).toMatchObject({ intact: true, events: 72 });

  await record(db, by, { kind: "note.made", data: { text: "Café NOT src/app.ts 找不到文件" } });
  const hits = async (search: string) => (await read(db, project, { search })).length;
  expect(await Promise.all(["cafe not", '"src/app.ts', "文件"].map(hits))).toEqual([1, 1, 1]);
  expect(await Promise.all(["cafe OR step", "caf*", "app/src", "words:cafe", "*"].map(hits))).toEqual([0, 0, 0, 0, 0]);
});

test("no piece of a secret is left, wherever text is cut and however it is encoded", async () => {
  const secrets = fc.stringMatching(/^[A-Z]{4}['/"+]?[A-Z]{8,30}$/);
  const property = fc.property(secrets, fc.nat(60), fc.nat(60), (value, from, length) => {
    const mask = createMask([{ name: "s", value }]);
    expect(mask.apply(`one two ${value} three ${value}`, from, from + length)).not.toMatch(/[A-Z]/);
    const forms = [JSON.stringify(value), encodeURIComponent(value), btoa(`u:${value}`), value.replace("'", "'\\''")];
    for (const form of forms) expect(mask.apply(form)).toContain("[secret s]");
    expect(JSON.stringify(keepable({ [value]: ["x".repeat(32_760) + value + "x".repeat(50_000)] }, mask))).not.toMatch(
      /[A-Z]/,
    );
  });
  await fc.assert(property, SEEDED);
  const text = `curl https://me:hunter2@git.test -H "Authorization: Bearer abcdefgh1" -H "Authorization: Bearer $TOKEN"`;
  expect(createMask([]).apply(text)).toBe(text.replace("hunter2", "[hidden]").replace("abcdefgh1", "[hidden]"));
});

test("data of any shape is cut to a bound", () => {
  const wide = Object.fromEntries(Array.from({ length: 20_000 }, (_, at) => [`key${at}`, [at, "text"]]));
  for (const data of [
    { commandId: "c-1", wide },
    { commandId: "c-1", long: "x".repeat(1e6) },
  ]) {
    const kept = keepable(data, createMask([]));
    expect(JSON.stringify(kept).length).toBeLessThanOrEqual(65_536);
    expect(kept).toMatchObject({ commandId: "c-1", truncated: true });
  }
});

test("a kind that nobody listed still reads well", () => {
  const data = { effectId: "e-1", heldBack: true, nested: {}, status: 201, target: "POST api.test/pay\n\x1b[2J" };
  expect(summarise("effect.sentOnce", data)).toBe(
    "effect sent once: POST api.test/pay \\x1b[2J, held back, status 201, effect e-1",
  );
});

test("output is kept as it was last drawn", () => {
  expect(plainText(Buffer.from("\x1b[31mred\x1b[0m\r\n10%\r50%\r100%\n\x1b]0;title\x07\x07\tend"))).toBe(
    "red\n100%\n\tend",
  );
});

test("an allowance has a burst for each key, and then trickles", () => {
  let now = 0;
  const allowance = createAllowance({ burst: 2, perMinute: 1 }, () => now);
  expect(["a", "a", "a", "b"].map((key) => allowance.take(key))).toEqual([true, true, false, true]);
  now = 61_000;
  expect(["a", "a"].map((key) => allowance.take(key))).toEqual([true, false]);
});

test("a burst to one host is one decision, and hides no other", () => {
  const allowed = (target: string, secrets: string[] = []): Decision => ({
    kind: "allowed",
    machineId: "m-0",
    at: "",
    count: 2,
    protocol: "https",
    target,
    rule: "@npm",
    secrets,
  });
  const install = Array.from({ length: 500 }, (_, at) => allowed(`GET registry.test:443/package-${at}`));
  const others = [allowed("PUT registry.test:443/mine", ["TOKEN"]), allowed("GET other.test:443/")];
  expect(summariseBursts([...install, ...others])).toMatchObject([
    { target: "registry.test:443", count: 1000, rule: "@npm", targets: { length: 20 } },
    ...others,
  ]);
});
