import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { line, problem, scratch, standIn } from "../../../../test/clients/stand-in.ts";
import { Berth, BerthError, type BerthOptions, ConnectionError, ForkError } from "../index.ts";

const clientOf = ({ url }: { url: string }, options?: BerthOptions) => new Berth({ url, apiKey: "key", ...options });

async function* chunks(...parts: string[]) {
  for (const part of parts) yield Buffer.from(part);
}

test("a POST keeps its idempotency key through a drop, a 429, a 503 and a proxy's 502; the next has a new one", async () => {
  const server = await standIn(({ turn, drop, problem, response, json }) => {
    if (turn === 0) return drop();
    if (turn === 1) return problem(429, "rate_limited");
    if (turn === 2) return problem(503, "unavailable");
    if (turn === 3) return response.writeHead(502).end("<html>");
    json({ id: "m-1", name: "dev", created: true });
  });
  const berth = clientOf(server);
  expect({ ...(await berth.machines.create()) }).toEqual({ id: "m-1", name: "dev" });
  await berth.machines.create();
  const keys = server.seen.map(({ request }) => request.headers["idempotency-key"]);
  expect(keys).toHaveLength(6);
  expect(new Set(keys.slice(0, 5)).size).toBe(1);
  expect(keys[5]).not.toBe(keys[0]);
});

test.for([
  [400, "invalid_argument"],
  [500, "internal"],
  [502, "guest_error"],
  [503, "no_capacity"],
] as const)("%i %s is thrown at once, with its hint and field", async ([status, code]) => {
  const server = await standIn(({ problem }) => problem(status, code));
  const error = await clientOf(server)
    .machines.create()
    .catch((failure) => failure);
  expect(error).toBeInstanceOf(BerthError);
  expect(error).toMatchObject({ status, code, message: `it is ${code}`, hint: "a hint", field: "memory" });
  expect(server.seen).toHaveLength(1);
});

test("Retry-After is waited out, unless it is longer than the client's patience", async () => {
  const timers = vi.spyOn(globalThis, "setTimeout");
  const server = await standIn(({ turn, problem }) =>
    problem(429, "rate_limited", { "retry-after": turn ? "600" : "0.2" }),
  );
  await expect(clientOf(server).whoAmI()).rejects.toMatchObject({ code: "rate_limited", retryAfter: 600 });
  expect(server.seen).toHaveLength(2);
  expect(timers.mock.calls.filter(([, ms = 0]) => ms > 200 && ms < 250)).toHaveLength(1);
  timers.mockRestore();
});

test("a server that was never reached is given up on, and one that went away is waited for", async () => {
  const server = await standIn(({ json }) => json({ project: "default" }));
  const retry = { firstContact: 0.05 };
  const [known, fresh] = [clientOf(server, { retry }), clientOf(server, { retry })];
  await known.whoAmI();
  server.stop();
  const patient = known.whoAmI();
  const error = await fresh.whoAmI().catch((failure) => failure);
  expect(error).toBeInstanceOf(ConnectionError);
  expect(error.hint).toContain("berth serve");
  await expect(fresh.whoAmI()).rejects.toThrow("nothing is listening");
  server.restart();
  expect(await patient).toEqual({ project: "default" });
});

test("an outage that does not end is an error", async () => {
  const server = await standIn(({ drop }) => drop());
  await expect(clientOf(server, { retry: { outage: 0.1 } }).whoAmI()).rejects.toMatchObject({
    code: "connection_failed",
  });
});

test.for(["waiting for the answer", "reading the answer", "backing off"])(
  "an abort ends a call that is %s",
  async (when) => {
    const stop = new AbortController();
    const reason = new Error("enough");
    const server = await standIn(async ({ send, problem }) => {
      if (when === "reading the answer") await send("{");
      if (when === "backing off") problem(503, "unavailable", { "retry-after": "50" });
      setTimeout(() => stop.abort(reason), 50);
    });
    await expect(clientOf(server).whoAmI({ signal: stop.signal })).rejects.toBe(reason);
    expect(server.seen).toHaveLength(1);
  },
);

test("a delete whose answer was lost succeeds, and a delete of nothing does not", async () => {
  const server = await standIn(({ turn, drop, problem }) => (turn === 0 ? drop() : problem(404, "not_found")));
  const machine = clientOf(server).machines.ref("dev");
  await machine.delete();
  await expect(machine.delete()).rejects.toMatchObject({ code: "not_found" });
});

test("so does a delete that the machine's agent may have done before it died", async () => {
  const server = await standIn(({ turn, problem }) =>
    turn === 0 ? problem(503, "unavailable") : problem(404, "file_not_found"),
  );
  await clientOf(server).machines.ref("dev").files.remove("note");
  expect(server.seen).toHaveLength(2);
});

test("a list follows its pages, on one connection", async () => {
  const server = await standIn(({ query, json }) =>
    json(query.cursor ? { items: [{ id: "b" }], nextCursor: null } : { items: [{ id: "a" }], nextCursor: "x&y" }),
  );
  const machines = await clientOf(server)
    .machines.list({ labels: { team: "a b" } })
    .toArray();
  expect(machines.map(({ id }) => id)).toEqual(["a", "b"]);
  expect(server.seen[1]?.query).toMatchObject({ cursor: "x&y", label: "team=a b" });
  expect(server.seen[1]?.request.socket).toBe(server.seen[0]?.request.socket);
});

test.for(["", ".", ".."])("the name %j is refused before it can reach another route", async (name) => {
  const server = await standIn(({ json }) => json({}));
  await expect(clientOf(server).machines.ref(name).delete()).rejects.toMatchObject({ field: "machine" });
  expect(server.seen).toHaveLength(0);
});

test("an upload of a file is sent again whole, and a stream that was partly read is not", async () => {
  const server = await standIn(async ({ turn, body, drop, json }) => {
    await body();
    return turn === 1 ? json({}) : drop();
  });
  const { files } = clientOf(server).machines.ref("dev");
  const file = join(scratch(), "file");
  writeFileSync(file, "whole");
  await files.upload(file, "/file");
  expect(String(await server.seen[1]?.body())).toBe("whole");
  await expect(files.write("/file", chunks("a", "b"))).rejects.toBeInstanceOf(ConnectionError);
  expect(server.seen).toHaveLength(3);
});

test("an upload whose source fails is cut short, and throws the source's error", async () => {
  const failure = new Error("the source broke");
  const server = await standIn(({ body }) => body());
  async function* source() {
    yield Buffer.from("half");
    await vi.waitUntil(() => server.seen.length > 0);
    throw failure;
  }
  await expect(clientOf(server).machines.ref("dev").files.write("/file", source())).rejects.toBe(failure);
  await expect(server.seen[0]?.body()).rejects.toThrow();
});

test("an upload is read no faster than the server takes it, and stops at the server's refusal", async () => {
  let sent = 0;
  async function* endless() {
    for (;;) yield Buffer.alloc(1 << 20, sent++);
  }
  const server = await standIn(({ problem }) => setTimeout(() => problem(507, "disk_full"), 200));
  await expect(clientOf(server).machines.ref("dev").files.write("/file", endless())).rejects.toMatchObject({
    code: "disk_full",
  });
  expect(sent).toBeLessThan(64);
});

test("an export starts over after a drop, and one that never completes leaves the old file alone", async () => {
  const server = await standIn(async ({ turn, send, drop, response }) => {
    if (turn === 1) return response.end("whole");
    await send("a longer first try");
    drop();
  });
  const directory = scratch();
  const file = join(directory, "dev.berth");
  const machine = clientOf(server).machines.ref("dev");
  await machine.export(file);
  await expect(machine.export(file)).rejects.toBeInstanceOf(ConnectionError);
  expect(readFileSync(file, "utf8")).toBe("whole");
  expect(readdirSync(directory)).toEqual(["dev.berth"]);
});

test("a stream that ends in an error line throws it, after what came before", async () => {
  const server = await standIn(({ response }) =>
    response.end(`${line({ path: "/a" })}\n${line({ error: problem(500, "internal") })}`),
  );
  const changes = clientOf(server).machines.ref("dev").diff();
  expect((await changes.next()).value).toEqual({ path: "/a" });
  await expect(changes.next()).rejects.toMatchObject({ code: "internal" });
});

test("a watch that had to reconnect says that events were lost", async () => {
  const server = await standIn(async ({ turn, send, drop }) => {
    await send(line({ type: "ready", path: "/" }));
    if (turn === 0) drop();
  });
  const events: string[] = [];
  for await (const { type } of clientOf(server).machines.ref("dev").files.watch("/"))
    if (events.push(type) === 2) break;
  expect(events).toEqual(["ready", "overflow"]);
  await vi.waitUntil(() => server.seen[1]?.request.socket.destroyed);
});

test("a partial fork throws the forks that were made, and each failure", async () => {
  const forks = [
    { name: "try-1", machine: { id: "m-1", name: "try-1" }, error: null },
    { name: "try-2", machine: null, error: problem(503, "no_capacity") },
  ];
  const server = await standIn(({ json }) => json({ forks }));
  const error = await clientOf(server)
    .machines.ref("dev")
    .fork({ count: 2 })
    .catch((failure) => failure);
  expect(error).toBeInstanceOf(ForkError);
  expect(error).toMatchObject({
    forks: [{ id: "m-1" }],
    failures: [{ name: "try-2", error: { code: "no_capacity" } }],
  });
  await error.forks[0].delete();
  expect(server.seen[1]?.path).toBe("/v1/machines/m-1");
});

test("a server that is not Berth is named as the fault", async () => {
  const server = await standIn(({ turn, response }) => response.writeHead(turn ? 404 : 200).end("<html>"));
  const berth = clientOf(server);
  await expect(berth.whoAmI()).rejects.toMatchObject({ code: "bad_response" });
  await expect(berth.whoAmI()).rejects.toMatchObject({ code: "bad_response", status: 404 });
  await expect(clientOf({ url: server.url.replace("http", "https") }).whoAmI()).rejects.toMatchObject({
    hint: expect.stringContaining("http or https"),
  });
});
