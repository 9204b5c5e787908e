import { Duplex } from "node:stream";
import { expect, test } from "vitest";
import { z } from "zod";
import type { Guest } from "../../host/interface/machines.ts";
import { callDesktop } from "./calls.ts";

function answering(text: string | undefined, call: "screenshot" | "ready" = "ready") {
  const socket = new Duplex({ read() {}, write: (_data, _encoding, done) => done() });
  if (text) socket.push(text);
  const guest = { dial: async () => socket } as unknown as Guest;
  return callDesktop(guest, { call }, { answer: z.string(), timeoutMs: text ? 20_000 : 1 });
}

test("a desktop that is silent, endless or senseless gives an error of its own", async () => {
  await expect(answering(undefined)).rejects.toMatchObject({ code: "deadline_exceeded" });
  for (const text of ["x".repeat(5 * 2 ** 20), "{\n", "null\n", '{"result":1}\n'])
    await expect(answering(text)).rejects.toMatchObject({ code: "guest_error" });
});

test("only a picture may be large", async () => {
  const large = "A".repeat(5 * 2 ** 20);
  expect((await answering(`{"result":"${large}"}\n`, "screenshot")).length).toBe(large.length);
  await expect(answering(`{"result":"","more":"${large}"}\n`, "screenshot")).rejects.toThrow("no answer that is valid");
});

test("its errors cannot pass for the server's, or drive a terminal", async () => {
  const error = { code: "person_has_control", message: "\x1b[2J", hint: "" };
  await expect(answering(`${JSON.stringify({ error })}\n`)).rejects.toMatchObject({
    code: "guest_error",
    message: "\\x1b[2J",
  });
});
