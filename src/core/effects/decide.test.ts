// The decisions, run against a model: a ledger in memory, and an upstream that keeps what it is sent.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { Write } from "../../contract/network/ledger.ts";
import { toJson } from "../../store/json.ts";
import { type Circumstances, decideWrite, type Entry, REJECTION_STANDS_MS, supersedes } from "./decide.ts";
import { bootName, knowledgeOf, type Mark, spansOf } from "./knowledge.ts";

const RUNS = { seed: 9, numRuns: 400 };
const KINDS = { POST: "add", PUT: "set", DELETE: "set", PATCH: "change" } as const;

interface Wish {
  method: keyof typeof KINDS;
  path: string;
  body: string;
  key?: string;
}
type Fate = "done" | "refused" | "lost before" | "lost after";

function writeOf({ method, path, body, key }: Wish, more: Partial<Write> = {}): Write {
  return {
    mode: "once",
    method,
    origin: "api:443",
    path,
    kind: KINDS[method],
    url: path,
    print: `${method} ${path} ${body}`,
    whole: true,
    matchedBy: key ? "identity" : "content",
    key: key ?? null,
    honouredKey: null,
    slot: null,
    window: 3600,
    ...more,
  };
}

function createWorld() {
  const ledger: (Omit<Entry, "known"> & { marks: Mark[]; wish: Wish })[] = [];
  const arrived: Wish[] = [];
  let now = 0;
  let machines = 0;

  function machine(spans: ReturnType<typeof spansOf> = []) {
    const mind = { id: `m${++machines}`, generation: 1, knowledge: toJson({ generation: 0, spans }) };
    let owed: Wish[] = [];

    function mark(entry: (typeof ledger)[number], told: boolean) {
      entry.marks.push({ boot: bootName(mind), attempt: "", askedAt: ++now, toldAt: told ? now : null });
    }
    function add(wish: Wish, rest: Partial<Entry>) {
      const seq = ledger.length + 1;
      const facts = {
        id: `e${seq}`,
        seq,
        machineId: mind.id,
        inFlight: false,
        pending: false,
        hold: null,
        repeats: null,
      };
      ledger.push({
        ...writeOf(wish),
        ...facts,
        state: "sent",
        status: null,
        updatedAt: now,
        marks: [],
        wish,
        ...rest,
      });
      mark(ledger.at(-1)!, rest.state === "sent" || rest.state === "failed");
    }
    function payDebts() {
      for (const wish of owed.splice(0)) {
        arrived.push(wish);
        add(wish, { state: "sent" });
      }
    }
    function write(wish: Wish, fate: Fate = "done", how: Partial<Circumstances> = {}): string {
      const history = ledger.map((entry) => ({ ...entry, known: knowledgeOf(entry.marks, spansOf(mind), []) }));
      const debt = { state: "held", hold: "overwritten", pending: true, known: "told" } as const;
      for (const each of owed) history.push({ ...history[0]!, ...writeOf(each), ...debt, seq: history.length + 1 });
      const step = decideWrite(writeOf(wish), history, {
        machineId: mind.id,
        now,
        speculative: false,
        hasGap: false,
        ...how,
      });
      if (step.do === "refuse") return step.do;
      owed = owed.filter((each) => !supersedes(writeOf(wish), step, writeOf(each)));
      if (step.do === "join") {
        mark(ledger[step.effect.seq - 1]!, step.effect.state === "sent");
        if (step.overwritten) owed.push(wish);
        return step.effect.state;
      }
      if (owed.length > 0) {
        payDebts();
        return write(wish, fate, how);
      }
      const repeats = step.repeats?.id ?? null;
      if (step.do === "hold") add(wish, { state: "held", pending: true, hold: step.why, repeats });
      else {
        if (fate === "done" || fate === "lost after") arrived.push(wish);
        add(wish, { state: fate === "done" ? "sent" : fate === "refused" ? "failed" : "unknown", repeats });
      }
      return ledger.at(-1)!.state;
    }
    return {
      write,
      /** Runs a script to its end, and waits. */
      run(script: Wish[]) {
        for (const wish of script) expect(write(wish)).toBe("sent");
        payDebts();
      },
      snapshot: () => spansOf(mind, now),
      restart: () => void (mind.generation += 1),
      rollBack(spans: ReturnType<typeof spansOf>) {
        mind.knowledge = toJson({ generation: mind.generation++, spans });
      },
    };
  }
  return { machine, arrived, ledger, wait: (ms: number) => void (now += ms) };
}

const wishes = (...methods: Wish["method"][]) =>
  fc.record({
    method: fc.constantFrom(...methods),
    path: fc.constantFrom("/a", "/b", "/a/1"),
    body: fc.constantFrom("A", "B", "C"),
  });
const script = (...methods: Wish["method"][]) => fc.array(wishes(...methods), { maxLength: 10 });
const anyScript = script("POST", "PUT", "PATCH", "DELETE");
/** A DELETE takes along what lies beneath it. */
function stateAfter(writes: Wish[]) {
  const state: Record<string, string> = {};
  for (const { method, path, body } of writes) {
    state[path] = method === "DELETE" ? "gone" : body;
    for (const each of Object.keys(state)) {
      if (method === "DELETE" && each.startsWith(`${path}/`)) state[each] = "gone";
    }
  }
  return state;
}
const countOf = (writes: Wish[], wish: Wish) =>
  writes.filter((each) => writeOf(each).print === writeOf(wish).print).length;
const post = (body: string, key?: string): Wish => ({ method: "POST", path: "/mail", body, ...(key && { key }) });
const put = (body: string): Wish => ({ method: "PUT", path: "/a", body });

test("a machine that has forgotten nothing has every write sent, and so has a fork of it", async () => {
  await fc.assert(
    fc.property(anyScript, anyScript, (before, after) => {
      const world = createWorld();
      const parent = world.machine();
      parent.run(before);
      world.machine(parent.snapshot()).run(after);
      expect(world.arrived).toEqual([...before, ...after]);
    }),
    RUNS,
  );
});

test("the same work after a rollback, in a sibling or after a restart sends nothing, and new work is sent", async () => {
  await fc.assert(
    fc.property(anyScript, anyScript, anyScript, (before, work, more) => {
      const world = createWorld();
      const dev = world.machine();
      dev.run(before);
      const snapshot = dev.snapshot();
      dev.run(work);
      world.machine(snapshot).run(work);
      dev.rollBack(snapshot);
      dev.run(work);
      dev.restart();
      dev.run([...before, ...work]);
      expect(world.arrived).toEqual([...before, ...work]);
      dev.run(more);
      expect(world.arrived).toEqual([...before, ...work, ...more]);
    }),
    RUNS,
  );
});

test("however each try departs from the last, what is set ends as the last try left it", async () => {
  await fc.assert(
    fc.property(fc.array(script("PUT", "DELETE"), { maxLength: 5 }), (tries) => {
      const world = createWorld();
      const dev = world.machine();
      for (const each of tries) {
        dev.run(each);
        // A replayed DELETE promises nothing of the paths above and beneath it.
        const isAlone = (path: string) => !each.some((wish) => wish.path !== path && wish.path[1] === path[1]);
        const wished = Object.entries(stateAfter(each)).filter(([path, value]) => value !== "gone" || isAlone(path));
        expect(stateAfter(world.arrived)).toMatchObject(Object.fromEntries(wished));
        dev.restart();
      }
    }),
    RUNS,
  );
});

test("a POST arrives as often as the try that wanted it most, in whatever order", async () => {
  await fc.assert(
    fc.property(fc.array(script("POST", "PUT"), { maxLength: 5 }), (tries) => {
      const world = createWorld();
      for (const each of tries) world.machine().run(each);
      for (const wish of tries.flat().filter(({ method }) => method === "POST")) {
        expect(countOf(world.arrived, wish)).toBe(Math.max(...tries.map((each) => countOf(each, wish))));
      }
    }),
    RUNS,
  );
});

test("through any failures and retries a POST arrives at most once, and success means that it arrived", async () => {
  const fates = fc.constantFrom<Fate>("done", "refused", "lost before", "lost after");
  const tries = fc.array(fc.record({ fate: fates, restart: fc.boolean() }), { maxLength: 8 });
  await fc.assert(
    fc.property(tries, fc.boolean(), (all, keyed) => {
      const world = createWorld();
      const dev = world.machine();
      for (const [i, { fate, restart }] of all.entries()) {
        const answer = dev.write(keyed ? post(`fresh id ${i}`, "k") : post("hello"), fate);
        expect(world.arrived.length).toBeLessThanOrEqual(1);
        if (answer === "sent") expect(world.arrived.length).toBe(1);
        // With no key, a machine that was told of success and asks again means it.
        if (restart || (answer === "sent" && !keyed)) dev.restart();
      }
    }),
    RUNS,
  );
});

test("a speculative machine sends nothing, holds a retry once, and its queue ends where its script does", async () => {
  await fc.assert(
    fc.property(script("POST", "PUT"), (work) => {
      const world = createWorld();
      for (const fork of [world.machine(), world.machine()]) {
        for (const wish of work.flatMap((each) => [each, each])) {
          expect(fork.write(wish, "done", { speculative: true })).toBe("held");
        }
      }
      expect(world.arrived).toEqual([]);
      const queue = world.ledger.filter(({ machineId }) => machineId === "m2").map(({ wish }) => wish);
      const puts = (all: Wish[]) => all.filter(({ method }) => method === "PUT");
      expect(stateAfter(puts(queue))).toEqual(stateAfter(puts(work)));
      expect(queue.length).toBeLessThanOrEqual(work.length);
      for (const wish of work.filter(({ method }) => method === "POST")) expect(countOf(queue, wish)).toBe(1);
    }),
    RUNS,
  );
});

test("a PUT of unknown outcome goes out again, and a forgotten write lapses unless it has a key", () => {
  const world = createWorld();
  const dev = world.machine();
  expect([dev.write(put("A"), "lost after"), dev.write(put("A"))]).toEqual(["unknown", "sent"]);
  dev.run([post("plain"), post("keyed", "k")]);
  dev.restart();
  world.wait(3_600_000);
  dev.run([post("plain"), post("keyed", "k")]);
  expect(world.arrived.map(({ body }) => body)).toEqual(["A", "A", "plain", "keyed", "plain"]);
});

test("what is decided for one earlier effect", () => {
  const facts = { id: "e", seq: 1, machineId: "m", inFlight: false, pending: false, hold: null, repeats: null };
  function decide(write: Partial<Write>, earlier: Partial<Entry>, how: Partial<Circumstances> = {}) {
    const mine = writeOf(post("x"), write);
    const entry: Entry = { ...mine, ...facts, state: "sent", status: 200, updatedAt: 0, known: "no", ...earlier };
    const step = decideWrite(mine, [entry], { machineId: "m", now: 1, speculative: false, hasGap: false, ...how });
    return "why" in step ? `${step.do}: ${step.why}` : step.do;
  }
  const keyed = { key: "k", matchedBy: "key" } as const;
  expect(decide(keyed, { print: "another" })).toBe("refuse: key reused");
  expect(decide(keyed, { state: "unknown" })).toBe("hold: unknown");
  expect(decide({ ...keyed, honouredKey: "k" }, { state: "unknown" })).toBe("send");
  expect(decide({ key: "id", honouredKey: "fresh" }, { state: "unknown", honouredKey: "k" })).toBe("hold: unknown");
  expect(decide({ whole: false }, {})).toBe("hold: unknown");
  expect(decide({ kind: "push" }, {})).toBe("send");
  expect(decide({ mode: "pass" }, {})).toBe("send");
  expect(decide({ mode: "pass" }, { hold: "speculative" })).toBe("join");
  expect(decide({}, {}, { hasGap: true })).toBe("join");
  expect(decide({}, { known: "told" }, { hasGap: true })).toBe("hold: restored");
  const rejected = { state: "rejected", hold: "ask", status: null } as const;
  expect(decide({ mode: "ask" }, rejected)).toBe("refuse: rejected");
  expect(decide({ mode: "ask" }, rejected, { now: REJECTION_STANDS_MS })).toBe("hold: ask");
});
