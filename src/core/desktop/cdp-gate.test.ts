import { expect, test } from "vitest";
import { createCdpGate } from "./cdp-gate.ts";

const [FREE, HELD, FREED] = [
  { holder: null, era: "1" },
  { holder: "person", era: "1" },
  { holder: null, era: "2" },
];
const TYPED = { method: "Network.requestWillBeSent", params: { postData: "hunter2" }, sessionId: "A" };
const MOVED = { method: "Page.frameNavigated", params: {}, sessionId: "A" };

function open() {
  const gate = createCdpGate("a person has control", "1");
  const encode = (all: unknown[]) => all.map((each) => Buffer.from(JSON.stringify(each)));
  const decode = (all: Buffer[]) => all.map((each) => JSON.parse(String(each)));
  return (lock: typeof HELD | typeof FREE, fromClient: unknown[], fromBrowser: unknown[]) => {
    const { toClient, toBrowser } = gate.pass(lock, encode(fromClient), encode(fromBrowser));
    return { toClient: decode(toClient), toBrowser: decode(toBrowser) };
  };
}

test("while a person has control no call goes in, and no answer comes out, whatever its size", () => {
  const data = "x".repeat(2 ** 21);
  const calls = [{ id: 1, method: "Page.reload", sessionId: "A" }, null];
  const answers = [{ id: 2, result: { data }, sessionId: "B" }, { id: 3, result: {} }, { ...TYPED, data }, 7];
  const error = { code: -32000, message: "a person has control" };
  expect(open()(HELD, calls, answers)).toEqual({
    toBrowser: [],
    toClient: [{ id: 1, error, sessionId: "A" }, { error }, { id: 2, error, sessionId: "B" }, { id: 3, error }],
  });
});

test("what happened to pages is told after the hand-back, and what was typed never is", () => {
  const pass = open();
  expect(pass(FREE, [], [TYPED]).toClient).toEqual([TYPED]);
  expect(pass(HELD, [], [TYPED, MOVED]).toClient).toEqual([]);
  expect(pass(FREED, [], []).toClient).toEqual([MOVED]);
});

test("a client that stops reading through a person's whole turn hears no more of it", () => {
  const pass = open();
  const { toClient, toBrowser } = pass(FREED, [], [TYPED, MOVED]);
  expect(toClient).toEqual([MOVED]);
  expect(pass(FREED, [], [TYPED, { id: toBrowser[0].id, result: {} }, TYPED]).toClient).toEqual([TYPED]);
});

test("a tab that waits for the client is let go, and a browser that floods is cut off", () => {
  const pass = open();
  const attached = { method: "Target.attachedToTarget", params: { sessionId: "N", waitingForDebugger: true } };
  const [call] = pass(HELD, [], [attached]).toBrowser;
  expect(call).toMatchObject({ method: "Runtime.runIfWaitingForDebugger", sessionId: "N" });
  expect(pass(HELD, [], [{ id: call.id, result: {} }]).toClient).toEqual([]);
  expect(() => pass(HELD, [], Array(9).fill({ ...MOVED, params: "x".repeat(500_000) }))).toThrow("too much happened");
});
