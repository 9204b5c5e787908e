// The client against an agent that a guest's root has replaced.
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { encodeFrame, encodeJson, type FrameType } from "../../contract/guest/frames.ts";
import { connectGuest } from "./connection.ts";
import type { LinkOptions } from "./link.ts";

const raw = (type: FrameType, payload: Uint8Array) => encodeFrame({ type, channel: 1, payload });
const json = (type: FrameType, value: unknown) => raw(type, encodeJson(value));
const HELLO = json("hello", { version: 1 });

/** It sends `frames` once the first call is open, and reads nothing. */
async function agentSending(frames: Uint8Array[], options: Partial<LinkOptions> = {}) {
  const directory = await mkdtemp(join(tmpdir(), "berth-agent-"));
  const socketPath = join(directory, "socket");
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    onTestFinished(() => void socket.destroy());
    socket.on("error", () => socket.destroy()).write(Buffer.concat(frames));
  });
  await once(server.listen(socketPath), "listening");
  const guest = connectGuest({ connect: () => connect(socketPath), ...options });
  onTestFinished(async () => {
    guest.close();
    server.close();
    await rm(directory, { recursive: true });
  });
  return guest;
}

test.for<[string, Uint8Array[]]>([
  ["no greeting", [json("message", [])]],
  ["a later version", [json("hello", { version: 99 })]],
  ["a call of its own", [HELLO, json("open", {})]],
  ["a frame of 4 GB", [HELLO, Buffer.of(2, 0, 0, 0, 1, 255, 255, 255, 255)]],
  ["unearned credit", [HELLO, raw("credit", Buffer.of(127, 0, 0, 0))]],
  ["more than its window", [HELLO, ...Array(20).fill(raw("bytes", Buffer.alloc(1 << 16)))]],
  ["a flood of empty frames", [HELLO, ...Array(5000).fill(raw("bytes", Buffer.of()))]],
])("an agent that sends %s is dropped", async ([, frames]) => {
  const onClose = vi.fn();
  const guest = await agentSending(frames, { onClose });
  guest.follow("unread", 0);
  await expect(guest.list()).rejects.toMatchObject({ code: "unavailable" });
  await expect(guest.ports()).rejects.toMatchObject({ code: "unavailable" });
  expect(onClose).toHaveBeenCalledOnce();
});

test.for<[string, Uint8Array]>([
  ["an exit with no code", json("message", { type: "exit", code: null, signal: null, timedOut: false })],
  ["an impossible code", json("message", { type: "exit", code: -1, signal: null, timedOut: false })],
  ["something that is not JSON", raw("message", Buffer.from("{"))],
  ["an end with no exit", raw("end", Buffer.of())],
  ["an error that only the server may give", json("close", { code: "unauthenticated", message: "", hint: "" })],
])("%s fails its call", async ([, frame]) => {
  const guest = await agentSending([HELLO, frame]);
  await expect(Array.fromAsync(guest.follow("c", 0))).rejects.toMatchObject({ code: "guest_error" });
});

test("an agent's words are short, and carry no escapes", async () => {
  const fault = { code: "conflict", message: `\x1b[2J${"x".repeat(9000)}`, hint: "a\nb" };
  const guest = await agentSending([HELLO, json("close", fault)]);
  await expect(guest.list()).rejects.toMatchObject({ message: `\ufffd[2J${"x".repeat(2044)}`, hint: "a\ufffdb" });
});

test("a read gets no more than it asked for", async () => {
  const guest = await agentSending([HELLO, json("message", "opened"), raw("bytes", Buffer.alloc(6))]);
  await expect(buffer(await guest.files.read({ path: "x", length: 5 }))).rejects.toMatchObject({ code: "guest_error" });
});

test("a silent agent runs out of time, but not while its machine is frozen", async () => {
  let frozen = true;
  const guest = await agentSending([HELLO], { deadlineMs: 20, isFrozen: () => frozen });
  const call = guest.list();
  expect(await Promise.race([call, sleep(100, "waiting")])).toBe("waiting");
  frozen = false;
  await expect(call).rejects.toMatchObject({ code: "deadline_exceeded" });
});

test("an upload that is not being read stops pulling from its source, and can be aborted", async () => {
  const guest = await agentSending([HELLO]);
  let pulled = 0;
  async function* endless() {
    for (; pulled < 1000; pulled++) yield Buffer.alloc(1 << 16);
  }
  await expect(guest.files.write({ path: "x" }, endless(), AbortSignal.timeout(100))).rejects.toThrow(/timeout/);
  expect(pulled).toBeLessThanOrEqual(16);
});
