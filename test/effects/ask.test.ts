import { createHmac } from "node:crypto";
import { Berth, type Machine } from "@berth/sdk";
import { expect } from "vitest";
import { settleRestoredHome } from "../../src/core/backup/restored.ts";
import type { Core } from "../../src/core/core.ts";
import { RETENTION, trimLedger } from "../../src/core/effects/retention.ts";
import { openStore } from "../../src/store/store.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh } from "../harness/index.ts";
import { curl, PORTS, SECRET } from "../network/outside.ts";
import { createCounting, run } from "./counting.ts";

const { test, shop, host, arrivals, upstream, upstreams, write, bodies, lastAuthorization } = await createCounting();

async function heldBy(machine: Machine) {
  const pending = () => machine.effects({ pending: true, own: true, order: "newest" }).toArray();
  await expect.poll(pending, PATIENCE).not.toEqual([]);
  return (await pending())[0]!;
}

test("a write waits for a person, is sent once, and a route can be allowed for good", async ({ server, berth }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const dev = await berth.machines.create({
    name: "dev",
    selfFork: true,
    writes: "ask",
    allow: [shop, `${host("api")}:*`],
  });
  await dev.network.allow(shop, { wait: "5m" });
  const waiting = run(dev, write("POST", "/mail", "one"));
  const first = await heldBy(dev);
  expect(await cli.ok("effects", first.id)).toMatch(/held: POST[^]*\n {2}one$/);

  // Not from inside, with or without a key, nor with a key that only reads.
  const inside = (path: string, flags = "") => curl(dev, `${flags} -d '{}' http://berth.internal/v1${path}`);
  expect(await inside(`/effects/${first.id}/approve`, `-H 'Authorization: Bearer ${server.adminKey}'`)).toMatch(
    / 403$/,
  );
  expect(await inside(`/machines/${dev.id}/keep`)).toMatch(/ 403$/);
  expect(await inside(`/machines/${dev.id}/network`)).toMatch(/ 403$/);
  const reader = new Berth({ url: server.url, apiKey: (await berth.keys.create({ scope: "read" })).key });
  await expect(reader.effects.approve(first)).rejects.toMatchObject({ code: "forbidden" });
  await berth.projects.create({ name: "rival" });
  const rival = new Berth({ url: server.url, apiKey: server.adminKey, project: "rival" });
  await expect(rival.effects.approve(first)).rejects.toMatchObject({ code: "not_found" });
  expect([arrivals, await rival.effects.list().toArray()]).toEqual([[], []]);

  await Promise.all([1, 2, 3].map(() => berth.effects.approve(first)));
  expect([await waiting, bodies()]).toEqual([["#1 200 sent"], ["one"]]);

  // The client hangs up while its write is held.
  const second = write("POST", "/mail", "two");
  await run(dev, write("POST", "/mail", "two", "-m 1"));
  const { id } = await heldBy(dev);
  await dev.network.allow(shop, { wait: 0 });
  expect(await curl(dev, `-d two http://${shop}/mail`)).toMatch(
    new RegExp(`^held \\(effect ${id}\\)[^]*berth approve ${id}[^]* 423$`),
  );
  for (const rule of [`PUT ${shop}/mail`, `${shop}/other`, "elsewhere.test", "@npm"])
    await expect(berth.effects.approve(id, { rule }), rule).rejects.toThrow("does not cover");
  await cli.ok("approve", id, "--always");
  await cli.ok("approve", id, "--rule", `POST ${shop}/mai*`);
  expect(await run(dev, second, write("POST", "/mail", "three"), write("POST", "/other", "four"))).toEqual([
    "#2 200 replayed",
    "#3 200 sent",
    "423 held",
  ]);
  expect(await cli.ok("net", "show", "dev")).toContain(`writes  POST ${shop}/mail: once`);
  await cli.ok("reject", (await heldBy(dev)).id, "--reason", "wrong address");
  expect(await curl(dev, `-d four http://${shop}/other`)).toMatch(/a person rejected it: wrong address[^]* 403$/);

  // Nothing slips past as a read, and `deny` lets reads through.
  expect(
    await run(dev, write("GET", "/a", "", "-H 'X-HTTP-Method-Override: DELETE'"), write("GET", "/a?_method=put")),
  ).toEqual(["423 held", "423 held"]);
  expect(await curl(dev, `--http1.1 -H 'Upgrade: websocket' -H 'Connection: Upgrade' https://${host("api")}/`)).toMatch(
    /a WebSocket could carry[^]* 403$/,
  );
  const greet = `timeout 20 head -c 3 < /dev/tcp/${host("api")}/${PORTS.greeter} || true`;
  expect(await sh(dev, greet)).toBe("");
  await dev.network.allow(`${host("api")}:${PORTS.greeter}`, { writes: "pass" });
  expect(await sh(dev, greet)).toBe("220");
  await dev.network.allow(shop, { writes: "deny" });
  expect(await run(dev, write("GET", "/a"), write("PUT", "/a"))).toEqual(["read 200", "403"]);
  expect(bodies()).toEqual(["one", "two", "three"]);
});

test("several writes to one thing are each held once, and each retry gets its response", async ({ berth }) => {
  const dev = await berth.machines.create({ allow: [shop], writeRules: [{ rule: shop, writes: "ask", wait: 0 }] });
  const work = [
    write("DELETE", "/records/7"),
    write("POST", "/records", "new"),
    write("PATCH", "/records/8", "a"),
    write("PATCH", "/records/8", "b"),
  ];
  await run(dev, ...work, ...work);
  for (const effect of await dev.effects({ pending: true }).toArray()) await berth.effects.approve(effect);
  expect(await run(dev, ...work)).toEqual([1, 2, 3, 4].map((number) => `#${number} 200 replayed`));
  expect(arrivals).toHaveLength(4);
});

test("an approval uses the rules and secrets that the machine has then", async ({ berth }) => {
  const api = host("api");
  await berth.secrets.set("TOKEN", { value: SECRET, hosts: [api] });
  const dev = await berth.machines.create({
    secrets: ["TOKEN"],
    allow: [api],
    writeRules: [{ rule: api, writes: "ask", wait: 0 }],
  });
  const post = (body: string) => curl(dev, `--http2 -H "Authorization: $TOKEN" -d ${body} https://${api}/echo`);
  await post("one");
  const effect = await heldBy(dev);
  await dev.secrets.revoke("TOKEN");
  await expect(berth.effects.approve(effect)).rejects.toThrow(
    /still held: the machine may no longer use the secret TOKEN/,
  );
  await dev.network.update({ secrets: ["TOKEN"], deny: [`POST ${api}`] });
  await expect(berth.effects.approve(effect)).rejects.toThrow(/still held: the rule .* denies it/);
  expect(upstreams.seen).toEqual([]);

  await dev.network.remove(`POST ${api}`);
  await dev.archive();
  expect(await berth.effects.approve(effect)).toMatchObject({ state: "sent", status: 200, pending: false });
  expect([lastAuthorization(), (await dev.refresh()).state]).toEqual([SECRET, "archived"]);
  expect(await post("one")).toBe(`<${await sh(dev, "echo $TOKEN")}> 200`);

  await post("two");
  const orphan = await heldBy(dev);
  await dev.delete();
  await expect(berth.effects.approve(orphan)).rejects.toThrow(/rejected: its machine was deleted/);
  expect(upstreams.seen).toHaveLength(1);
});

test("the webhook is an admin's to set, is signed, and is tried again", async ({ server, berth }) => {
  const operator = new Berth({ url: server.url, apiKey: (await berth.keys.create({ scope: "operate" })).key });
  await expect(operator.webhook.set(`http://${shop}/hook`)).rejects.toMatchObject({ code: "forbidden" });
  await expect(berth.webhook.set("file:///etc/passwd")).rejects.toMatchObject({ code: "invalid_argument" });
  const { secret } = await berth.webhook.set(`http://${shop}/hook`);
  upstream.react = () => (arrivals.length === 1 ? 500 : 204);
  const dev = await berth.machines.create({ allow: [shop], writeRules: [{ rule: shop, writes: "ask", wait: 0 }] });
  await run(dev, write("POST", "/mail", "private"));
  await expect.poll(() => arrivals.length, PATIENCE).toBe(2);
  await expect.poll(() => berth.webhook.get(), PATIENCE).toMatchObject({ lastError: null });

  const { id } = await heldBy(dev);
  const { body, headers } = arrivals[1]!;
  const signer = createHmac("sha256", Buffer.from(secret.slice("whsec_".length), "base64"));
  expect(headers["webhook-signature"]).toBe(
    `v1,${signer.update(`${id}.${Number(headers["webhook-timestamp"])}.${body}`).digest("base64")}`,
  );
  expect(JSON.parse(body)).toMatchObject({ type: "effect.held", data: { id, hold: "ask", request: null } });

  // It reaches no address that a machine could not, such as this test's own server.
  await berth.webhook.set(`${server.url}/healthz`);
  await run(dev, write("POST", "/mail", "more"));
  await expect.poll(async () => (await berth.webhook.get()).lastError, PATIENCE).toMatch(/Berth's own server/);
  await berth.webhook.delete();
});

test("a restored ledger doubts what it held, and asks until the operator acknowledges", async ({ server, berth }) => {
  const writeRules = [
    { rule: shop, wait: 0 },
    { rule: `${shop}/asked`, writes: "ask" as const },
  ];
  const dev = await berth.machines.create({ allow: [shop], writes: "once", writeRules });
  const [sent, asked, fresh] = [
    write("POST", "/mail", "sent"),
    write("POST", "/asked", "asked"),
    write("POST", "/mail", "fresh"),
  ];
  await run(dev, sent, asked);
  await dev.archive();
  await server.stop("SIGTERM");
  {
    await using store = await openStore(server.home.database);
    await settleRestoredHome(store.db, Date.now());
  }
  await server.start();

  expect(await dev.effects().toArray()).toMatchObject([{ state: "sent" }, { state: "unknown", pending: true }]);
  expect(await run(dev, sent, asked, fresh)).toEqual(["#1 200 replayed", "423 held", "423 held"]);
  expect(await dev.effects({ pending: true }).toArray()).toMatchObject([{ hold: "unknown" }, { hold: "restored" }]);
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  expect((await cli.run("effects")).stderr).toContain("berth effects --acknowledge-restore");
  const admin = new Berth({ url: server.url, apiKey: (await berth.keys.create({ scope: "admin" })).key });
  await expect(admin.effects.acknowledgeRestore()).rejects.toMatchObject({ code: "forbidden" });
  await berth.effects.acknowledgeRestore();
  expect(await run(dev, write("POST", "/mail", "after"))).toEqual(["#2 200 sent"]);

  // Trimming takes bodies, and leaves what is held and what tells a repeat.
  await using store = await openStore(server.home.database);
  await trimLedger({ db: store.db } as Core, { ...RETENTION, bodyBytesPerTask: 0 });
  await dev.restart();
  expect(await run(dev, sent)).toEqual(["200 replayed"]);
  await berth.effects.approve(await heldBy(dev));
  expect(bodies()).toEqual(["sent", "after", "fresh"]);
});
