import { expect } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh } from "../harness/index.ts";
import { curl, SECRET } from "../network/outside.ts";
import { filesHolding } from "../network/traces.ts";
import { createCounting, run } from "./counting.ts";

const { test, shop, host, arrivals, upstream, upstreams, write, bodies } = await createCounting({ runtimes: true });
const once = { allow: [shop], writes: "once" as const };

test("an agent deletes a record, is rolled back and deletes it again: one request, two successes", async ({
  server,
  berth,
}) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const dev = await berth.machines.create({ name: "dev" });
  await cli.ok("net", "allow", "dev", shop, "--writes", "once");
  const [remove, tick] = [write("DELETE", "/records/7"), write("POST", "/ticks", "tick")];
  await run(dev, tick);
  await dev.snapshot("before");
  expect(await run(dev, remove)).toEqual(["#2 200 sent"]);

  const { stderr } = await cli.run("rollback", "dev", "before");
  expect(stderr).toMatch(/It cannot undo this write.*\n {2}e-\w+ sent: DELETE \S+\/records\/7 \(200\)\n$/);
  // The disk remembers the tick from before the snapshot, and the machine now knows of the deletion.
  expect(await run(dev, remove, tick, remove)).toEqual(["#2 200 replayed", "#3 200 sent", "404 failed"]);
  expect(await cli.json("effects", "dev")).toMatchObject([
    { state: "sent", request: { body: "tick" } },
    { state: "sent", method: "DELETE", target: `${shop}/records/7`, status: 200, replays: 1 },
    { state: "sent" },
    { state: "failed", status: 404 },
  ]);
  expect(await cli.ok("timeline", "dev", "--kind", "effect")).toMatch(/effect sent: DELETE[^]*effect replayed: DELETE/);
  expect(await sh(dev, "berth brief")).toMatch(/Effects sent[^]*DELETE \S+\/records\/7: 200/);
});

test("what a machine has forgotten is replayed, and nothing else is", async ({ berth }) => {
  const dev = await berth.machines.create(once);
  const [mail, later] = [write("POST", "/mail", '{"a":1,"b":2}'), write("POST", "/mail", "later")];
  expect(await run(dev, mail)).toEqual(["#1 200 sent"]);
  const [fork] = await dev.fork();
  expect(await run(fork!, mail, later)).toEqual(["#2 200 sent", "#3 200 sent"]);
  expect(await run(dev, later)).toEqual(["#3 200 replayed"]);
  await fork!.delete();

  // A command that a snapshot catches half-way is run again from its start.
  const job = await dev.commands.start(`${write("POST", "/mail", "mid-way")}; sleep 600`);
  await job.output().next();
  await dev.rollback(await dev.snapshot());
  expect(await run(dev, write("POST", "/mail", "mid-way"))).toEqual(["#4 200 replayed"]);

  await dev.archive();
  expect(await run(dev, write("POST", "/mail", '{ "b": 2, "a": 1 }'))).toEqual(["#1 200 replayed"]);
  await dev.delete();
  const heir = await berth.machines.create({ ...once, task: dev.taskId });
  expect(await run(heir, mail, mail, mail)).toEqual(["#1 200 replayed", "#2 200 replayed", "#5 200 sent"]);
  const [stranger] = await heir.fork({ newTask: true });
  expect(await run(stranger!, later)).toEqual(["#6 200 sent"]);
  expect(await berth.effects.list({ machine: dev.id }).toArray()).toHaveLength(2);
});

test("PUT A, PUT B, PUT A ends at A, and a second try ends where it stops", async ({ berth }) => {
  const dev = await berth.machines.create(once);
  const start = await dev.snapshot();
  const [a, b] = [write("PUT", "/flag", "A"), write("PUT", "/flag", "B")];
  await run(dev, a, b, a);
  await dev.rollback(start);
  expect(await run(dev, a, b, a)).toEqual(["#1 200 replayed", "#2 200 replayed", "#3 200 replayed"]);
  expect(bodies()).toEqual(["A", "B", "A"]);

  await dev.rollback(start);
  await run(dev, a, b, write("POST", "/deploy", "go"));
  expect(bodies().slice(3)).toEqual(["B", "go"]);
  await dev.rollback(start);
  await run(dev, a);
  await expect.poll(() => bodies().slice(5), PATIENCE).toEqual(["A"]);

  // What is owed does not overwrite a fork's later wish, waits for no person, and is not lost with its machine.
  await run(dev, b);
  await dev.rollback(start);
  await run(dev, a);
  expect(await dev.effects({ pending: true }).toArray()).toEqual([]);
  const [fork] = await dev.fork();
  await run(fork!, write("PUT", "/flag", "C"));
  await dev.delete();
  expect(bodies().at(-1)).toBe("C");
  await fork!.restart();
  expect(await run(fork!, a)).toEqual(["#1 200 replayed"]);
  await fork!.delete();
  expect(bodies().slice(-2)).toEqual(["C", "A"]);
});

test("a PUT is not lost to the PATCH or the DELETE that overwrote it", async ({ berth }) => {
  const dev = await berth.machines.create(once);
  const [doc, patch, item] = [
    write("PUT", "/doc", "doc"),
    write("PATCH", "/doc", "patch"),
    write("PUT", "/box/1", "item"),
  ];
  const [page, note] = [write("PUT", "/page", "page"), write("PATCH", "/page", "note")];
  const work = [doc, patch, item, write("DELETE", "/box", "gone"), page, write("PUT", "/page", "other"), note];
  await run(dev, ...work);
  await dev.restart();
  await run(dev, ...work, write("POST", "/mail", "one"));
  expect(bodies().slice(work.length)).toEqual(["one"]);
  await dev.restart();
  await run(dev, doc, item, page, note);
  expect(bodies().slice(work.length + 1)).toEqual(["doc", "item", "page", "note"]);
});

test("a retry is known through Node's fetch, half a response, and other writes between", async ({ berth }) => {
  const api = host("api");
  const dev = await berth.machines.create({ ...once, allow: [shop, api] });
  await dev.network.allow(shop, { identity: ["to"], wait: 0 });
  const mail = `await fetch("http://${shop}/mail", { method: "POST", body: JSON.stringify({ to: "ann", id: Math.random() }) });`;
  await sh(dev, `node --input-type=module -e '${mail} ${mail}'`);
  expect(arrivals).toHaveLength(1);

  for (const url of [`https://${api}`, `http://${api}`]) {
    upstreams.seen.length = 0;
    const post = (path: string) => `curl -so /dev/null -w '%{exitcode} %header{berth-effect}\\n' -d x '${url}${path}'`;
    const [broken, long] = [post("/broken"), post("/bytes?n=3000000")];
    const [first, ...rest] = await run(dev, broken, broken, long, long);
    expect(first).not.toMatch(/^0/);
    expect([rest, upstreams.seen.length]).toEqual([["0 replayed", "0 sent", "0 sent"], 3]);
  }

  const [add, rename] = [write("PATCH", "/account", "add"), write("PATCH", "/account", "rename")];
  upstream.react = ({ body }) => (body === "add" ? 503 : undefined);
  expect(await run(dev, add, rename, add, rename, add)).toEqual([
    "503 unknown",
    "#3 200 sent",
    "423 held",
    "#4 200 sent",
    "423 held",
  ]);
  expect(await dev.effects({ pending: true }).toArray()).toHaveLength(1);

  // It gave up on an answer that came. Only a person can tell a late retry from a new wish.
  const release = Promise.withResolvers<void>();
  upstream.react = () => release.promise;
  await run(dev, write("PATCH", "/issue", "closed", "-m 1"));
  release.resolve();
  const close = write("PATCH", "/issue", "closed");
  expect(await run(dev, write("PATCH", "/issue", "open"), close, close)).toEqual([
    "#6 200 sent",
    "423 held",
    "423 held",
  ]);
});

test("keys, twins, refusals and unknown outcomes", async ({ berth }) => {
  const dev = await berth.machines.create(once);
  await dev.network.allow(shop, { wait: 0 });
  await dev.network.allow(`POST ${shop}/mail`, { identity: ["to"] });
  await dev.network.allow(`${shop}/charges`, { honoursKey: true });
  const key = (name: string) => `-H 'Idempotency-Key: ${name}'`;
  const ledger = () => dev.effects().toArray();

  upstream.react = () => expect.poll(async () => (await ledger())[0]?.replays, PATIENCE).toBe(3);
  const twins = await run(
    dev,
    ...[1, 2, 3, 4].map((id) => `echo "$(${write("POST", "/mail", `to=ann&id=${id}`)})" &`),
    "wait",
  );
  expect(twins.toSorted()).toEqual([...Array(3).fill("#1 200 replayed"), "#1 200 sent"]);
  // With no key, two at once are both meant.
  upstream.react = () => expect.poll(() => arrivals.length, PATIENCE).toBe(3);
  await run(dev, ...Array(2).fill(`${write("POST", "/mail", "no=identity")} &`), "wait");

  const statuses = [429, undefined];
  upstream.react = () => statuses.shift();
  const order = write("POST", "/orders", "one", key("a"));
  expect(await run(dev, order, order, order, write("POST", "/orders", "two", key("a")))).toEqual([
    "429 failed",
    "#5 200 sent",
    "#5 200 replayed",
    "422 refused",
  ]);

  const unsure = [
    write("POST", "/pay", "x"),
    write("POST", "/pay", "y", key("b")),
    write("PUT", "/flag", "A"),
    write("POST", "/charges", "z", key("c")),
  ];
  upstream.react = ({ body }) => (body === "x" ? "drop" : 503);
  expect(await run(dev, ...unsure)).toEqual(["502 unknown", "503 unknown", "503 unknown", "503 unknown"]);
  upstream.react = () => undefined;
  expect(await run(dev, ...unsure, unsure[0]!)).toEqual([
    "423 held",
    "423 held",
    "#10 200 sent",
    "#11 200 sent",
    "423 held",
  ]);
  const [first, second, ...more] = await dev.effects({ pending: true }).toArray();
  expect([first, more]).toMatchObject([{ hold: "unknown", repeats: expect.any(String) }, []]);
  await berth.effects.approve(first!);
  await berth.effects.reject(second!);
  expect(await run(dev, unsure[0]!, unsure[1]!)).toEqual(["#12 200 replayed", "403 rejected"]);

  // The client gives up, and the gateway does not.
  const release = Promise.withResolvers<void>();
  upstream.react = () => release.promise;
  expect(await run(dev, write("POST", "/slow", "s", "-m 1"))).toEqual(["000"]);
  await expect.poll(() => arrivals.length, PATIENCE).toBe(13);
  release.resolve();
  expect(await run(dev, write("POST", "/slow", "s"))).toEqual(["#13 200 replayed"]);

  // Nor does a rollback cost it the outcome.
  const [start, late] = [await dev.snapshot(), Promise.withResolvers<void>()];
  upstream.react = () => late.promise;
  await dev.commands.start(write("POST", "/slow", "t"));
  await expect.poll(() => arrivals.length, PATIENCE).toBe(14);
  expect((await dev.rollback(start)).effects).toMatchObject([{ state: "unknown", inFlight: true }]);
  late.resolve();
  expect(await run(dev, write("POST", "/slow", "t"))).toEqual(["#14 200 replayed"]);
});

test("a secret's host is recorded unasked, and the ledger holds no secret and no plain body", async ({
  server,
  berth,
}) => {
  const api = host("api");
  await berth.secrets.set("TOKEN", { value: SECRET, hosts: [api] });
  const dev = await berth.machines.create({ secrets: ["TOKEN"] });
  const post = (path: string, flags = "-d text=private-words") =>
    curl(dev, `--http2 --compressed -H "Authorization: $TOKEN" ${flags} 'https://${api}${path}'`);
  const echoed = `<${await sh(dev, "head -c 5000000 /dev/urandom > big; echo $TOKEN")}> 200`;
  const digest = `${(await sh(dev, "sha256sum big")).slice(0, 64)} 200`;
  expect([await post("/echo"), await post("/digest", "--data-binary @big")]).toEqual([echoed, digest]);
  await post("/oauth/token", "-d grant_type=refresh_token");
  await post("/graphql", `-d '{"query":"{a}"}'`);
  expect(await dev.effects().toArray()).toMatchObject([
    {
      state: "sent",
      request: {
        body: "text=private-words",
        headers: expect.arrayContaining([{ name: "authorization", value: "[hidden]" }]),
      },
    },
    { state: "sent", request: { truncated: true } },
  ]);

  await dev.update({ writes: "once" });
  await sh(dev, "echo text=from-a-file | rev > body");
  expect(await post("/echo?coding=gzip", "-d @body")).toBe(echoed);
  await dev.restart();
  upstreams.seen.length = 0;
  expect(await post("/echo?coding=gzip", "-d @body")).toBe(echoed);
  // Only its start can be compared, so it is neither sent again nor said to be done.
  expect(await post("/digest", "--data-binary @big")).toMatch(/cannot be held[^]* 413$/);
  expect(upstreams.seen).toEqual([]);
  expect(await filesHolding(server, SECRET)).toBe("");
  expect(await filesHolding(server, "elif-a-morf")).not.toContain(server.home.database);
});

test("a machine that keeps its processes keeps what it knew", async ({ berth }) => {
  const dev = await berth.machines.create({ ...once, isolation: "gvisor" });
  const [tick, tock] = [write("POST", "/ticks", "tick"), write("POST", "/ticks", "tock")];
  await (await dev.commands.start(`${tick}; sleep 600`)).output().next();
  const live = await dev.snapshot({ live: true });
  await run(dev, tock);
  await dev.rollback(live);
  expect(await run(dev, tick, tock)).toEqual(["#3 200 sent", "#2 200 replayed"]);
  await dev.archive({ live: true });
  expect(await run(dev, tock)).toEqual(["#4 200 sent"]);
});
