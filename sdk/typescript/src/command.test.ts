import * as fc from "fast-check";
import { expect, test } from "vitest";
import { EXITED, type Exchange, line, outputLine, problem, RUNNING, standIn } from "../../../test/clients/stand-in.ts";
import { Berth } from "./index.ts";

async function commandOn(answer: (exchange: Exchange) => unknown) {
  const server = await standIn((exchange) => (exchange.turn === 0 ? exchange.json(RUNNING) : answer(exchange)));
  return { server, command: await new Berth({ url: server.url, apiKey: "key" }).commands.get("c-1") };
}

test("output gives each byte once, wherever and however the connection ends", async () => {
  const words = ["one ", "two ", "thr ", "fou ", "fiv "];
  const fault = fc.record({ after: fc.nat(300), how: fc.constantFrom("drop", "close", "unavailable") });
  await fc.assert(
    fc.asyncProperty(fc.array(fault, { maxLength: 3 }), async (faults) => {
      const { command } = await commandOn(async ({ turn, query, send, drop, response }) => {
        const lines = words.map((word, at) => outputLine(word, (at + 1) * 4)).slice(Number(query.cursor) / 4);
        const text = `\n${lines.join("")}${line({ type: "end", command: EXITED, cursor: 20 })}`;
        const { after, how } = faults[turn - 1] ?? { after: text.length, how: "close" };
        if (how === "unavailable") return response.end(`${lines[0] ?? ""}${line({ error: problem(503, how) })}`);
        await send(text.slice(0, after + 1));
        return how === "drop" ? drop() : response.end();
      });
      let text = "";
      for await (const chunk of command.output()) text += Buffer.from(chunk.data);
      expect(text).toBe(words.join(""));
      expect(command).toMatchObject({ state: "exited", exitCode: 3 });
    }),
    { seed: 1, numRuns: 25 },
  );
});

test("a cut is a chunk of its own, and without follow the output stops at what there is", async () => {
  const { command } = await commandOn(({ response }) =>
    response.end(line({ type: "cut", bytes: 90, cursor: 90 }) + outputLine("tail", 94, "stderr")),
  );
  const chunks = await Array.fromAsync(command.output({ follow: false }));
  expect(chunks.map(({ data, ...rest }) => ({ ...rest, text: Buffer.from(data).toString() }))).toEqual([
    { stream: "stdout", text: "", cursor: 90, cut: 90 },
    { stream: "stderr", text: "tail", cursor: 94, cut: 0 },
  ]);
});

test("input arrives in order and once, though every first answer is lost", async () => {
  let taken = "";
  let closedAt: number | undefined;
  const { command } = await commandOn(async ({ turn, query, body, drop, json }) => {
    taken += (await body()).subarray(taken.length - Number(query.offset));
    if (query.close === "true") closedAt = taken.length;
    return turn % 2 ? drop() : json({ open: true });
  });
  const large = "x".repeat(1_500_000);
  await Promise.all([
    command.write("a"),
    command.write(large),
    command.write(""),
    command.write("z"),
    command.closeStdin(),
  ]);
  expect(taken === `a${large}z`).toBe(true);
  expect(closedAt).toBe(taken.length);
});

test("after a write fails, the next does not count on its bytes", async () => {
  const { server, command } = await commandOn(({ turn, problem, json }) =>
    turn === 1 ? problem(502, "guest_error") : json({ open: false }),
  );
  await expect(command.write("lost")).rejects.toMatchObject({ code: "guest_error" });
  expect(await command.write("next")).toBe(false);
  expect(server.seen[2]?.query.offset).toBe("0");
  expect(server.seen[2]?.query.writer).not.toBe(server.seen[1]?.query.writer);
});

test("exec outlasts its first wait and a restart, starts the command once, and returns a failing code", async () => {
  const server = await standIn(({ turn, path, json }) => {
    if (turn === 2) {
      server.stop();
      return setTimeout(server.restart, 100);
    }
    json(turn < 2 ? RUNNING : path.endsWith("/result") ? { ...EXITED, stdout: "done" } : EXITED);
  });
  const result = await new Berth({ url: server.url, apiKey: "key" }).machines.ref("dev").exec("make");
  expect(result).toMatchObject({ exitCode: 3, stdout: "done" });
  expect(server.seen.filter(({ request }) => request.method === "POST")).toHaveLength(1);
});
