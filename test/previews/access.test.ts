import { readFileSync } from "node:fs";
import { Berth } from "@berth/sdk";
import { expect } from "vitest";
import { startServer, test } from "../harness/index.ts";
import { freePort } from "../harness/server.ts";
import { get, open, openSocket, seen, serveApp, statusOf } from "./visitor.ts";

test("private, unknown and other projects' previews are refused alike, and wake nothing", async ({
  berth,
  machine,
  server,
}) => {
  await berth.projects.create({ name: "other" });
  const [stranger, reader] = [
    await berth.keys.create({ project: "other", scope: "admin" }),
    await berth.keys.create({ scope: "read" }),
  ];
  const [own, shared] = [await machine.url(3000), await machine.url(3000, { expires: "1h" })];
  const plain = `${new URL(own).origin}/`;
  expect(plain).toBe(`http://3000-${machine.id}.localhost:${new URL(server.url).port}/`);
  await machine.archive();

  const answers = await Promise.all([
    get(plain),
    get(`${plain}v1/machines`),
    get(plain.replace(machine.id, "m-0000000000000000"), { headers: { "berth-api-key": server.adminKey } }),
    get(plain, { headers: { authorization: `Bearer ${stranger.key}` } }),
    get(plain, { headers: { "berth-api-key": reader.key } }),
    get(plain, { headers: { cookie: "berth_preview=wrong" } }),
    get(own.replace("//3000-", "//3001-")),
    get(shared.replace("//3000-", "//3001-")),
    get(shared.replace(/-\w{32}\./, `-${"0".repeat(32)}.`)),
    get(`${plain.replace(".localhost", ".localhost.")}healthz`),
  ]);
  for (const { status, text } of answers) expect({ status, text }).toEqual({ status: 401, text: answers[0].text });
  expect(answers[0].text).toContain("berth url");
  await expect(openSocket(plain)).rejects.toThrow("401");

  const [theirs, readOnly] = [stranger, reader].map(({ key }) =>
    new Berth({ url: server.url, apiKey: key }).machines.ref(machine.id),
  );
  for (const [ref, code] of [
    [theirs, "not_found"],
    [readOnly, "forbidden"],
  ] as const) {
    await expect(ref?.url(3000, { public: true })).rejects.toMatchObject({ code });
    await expect(ref?.previews.revoke(3000)).rejects.toMatchObject({ code });
    await expect(ref?.connect(3000)).rejects.toMatchObject({ code });
    await expect(ref?.services.add("web", "true")).rejects.toMatchObject({ code });
  }
  expect(await machine.refresh()).toMatchObject({ state: "archived" });
});

test("Berth's keys, cookies and link secrets stay outside, and the app's own go through", async ({
  machine,
  server,
}) => {
  await serveApp(machine);
  const link = await machine.url(3000);
  const { origin, searchParams } = new URL(link);
  const secret = searchParams.get("berth_preview") ?? "";

  const landing = await get(`${origin}/deep?a=1&berth_preview=${secret}`, { headers: { accept: "text/html" } });
  expect(landing).toMatchObject({ status: 303, headers: { location: `${origin}/deep?a=1` } });
  const cookie = landing.headers["set-cookie"]?.[0]?.split(";")[0] ?? "";
  const views = [
    await seen(link),
    await seen(origin, { headers: { cookie: `a=1; ${cookie}; b=2`, referer: link } }),
    await seen(origin, { headers: { "berth-api-key": server.adminKey, authorization: "Bearer theirs" } }),
    await seen(`${origin}/v1/machines`, { headers: { authorization: `Bearer ${server.adminKey}` } }),
  ];
  expect(views).toMatchObject([
    { path: "/" },
    { headers: { cookie: "a=1; b=2" } },
    { headers: { authorization: "Bearer theirs" } },
    { path: "/v1/machines" },
  ]);
  expect(JSON.stringify(views)).not.toMatch(new RegExp(`${secret}|${server.adminKey}`));

  const fromNeighbour = { cookie, origin: "http://1-m-0000000000000000.localhost", "sec-fetch-site": "same-site" };
  expect(await statusOf(origin, { method: "POST", headers: fromNeighbour })).toBe(401);
  const redirect = await get(`${origin}/redirect`, { headers: { cookie } });
  expect(redirect.headers).toMatchObject({ location: `${origin}/next?a=b`, "set-cookie": ["mine=1; Path=/"] });
  const next = (await get(`${origin}/redirect?berth_preview=${secret}`)).headers.location ?? "";
  expect(await seen(next)).toMatchObject({ path: "/next?a=b" });
  for (const file of [server.home.database, `${server.home.database}-wal`])
    expect(readFileSync(file).includes(secret)).toBe(false);
});

test("links outlive a crash of the server, a fork inherits none, and revoking ends open connections", async ({
  machine,
  server,
}) => {
  await serveApp(machine);
  const links = [
    await machine.url(3000),
    await machine.url(3000, { expires: "1h" }),
    await machine.url(3000, { public: true }),
  ] as const;
  await machine.url(4000, { public: true });
  await server.crash();
  for (const link of links) expect(await statusOf(link)).toBe(200);
  expect((await get(links[1])).headers["referrer-policy"]).toBe("same-origin");
  expect(await machine.previews.list()).toMatchObject([
    { port: 3000, public: true, privateLinks: 1, shareLinks: 1 },
    { port: 4000 },
  ]);

  const [fork = machine] = await machine.fork();
  for (const link of links) expect(await statusOf(link.replace(machine.id, fork.id))).toBe(401);
  expect(await statusOf(await fork.url(3000))).toBe(200);

  const [socket, stream] = [await openSocket(links[1]), await open(`${links[2]}events`)];
  await machine.previews.revoke(3000);
  await socket.closed;
  await expect(stream.toArray()).rejects.toThrow("aborted");
  for (const link of links) expect(await statusOf(link)).toBe(401);
  expect(await machine.previews.list()).toMatchObject([{ port: 4000, public: true }]);
});

test("a link that expires, or a key that is revoked, takes its connections along", async ({
  berth,
  machine,
  server,
}) => {
  await serveApp(machine);
  const { key, id } = await berth.keys.create({ scope: "operate" });
  const own = await new Berth({ url: server.url, apiKey: key }).machines.ref(machine.id).url(3000);
  const shared = await machine.url(3000, { expires: 3 });
  const [byLink, byKey] = await Promise.all([openSocket(shared), openSocket(own, { "berth-api-key": key })]);
  await byLink.closed;
  expect([await statusOf(shared), await statusOf(own), await byKey.echo("still here")]).toEqual([
    401,
    200,
    "still here",
  ]);
  await berth.keys.delete(id);
  await byKey.closed;
  expect(await statusOf(own)).toBe(401);
});

test("a listener for previews serves nothing of the API, and links name the reverse proxy's address", async () => {
  const port = await freePort();
  const config = { previewListen: `127.0.0.1:${port}`, previewScheme: "https" } as const;
  await using server = await startServer({ config, env: { BERTH_PREVIEW_DOMAIN: "Previews.Example.test" } });
  const machine = await server.berth.machines.create();
  await serveApp(machine);
  const url = await machine.url(3000, { public: true });
  expect(url).toBe(`https://3000-${machine.id}.previews.example.test/`);
  expect((await seen(url, { port, headers: { "x-forwarded-for": "192.0.2.1" } })).headers).toMatchObject({
    host: "localhost:3000",
    "x-forwarded-host": new URL(url).host,
    "x-forwarded-proto": "https",
    "x-forwarded-for": "192.0.2.1, 127.0.0.1",
  });
  const landing = await get(await machine.url(3000), { port, headers: { accept: "text/html" } });
  expect(landing.headers["set-cookie"]?.[0]).toMatch(/^__Host-berth_preview=.*; Secure$/);

  const headers = { authorization: `Bearer ${server.adminKey}` };
  for (const path of ["/healthz", "/v1/machines"])
    expect(await statusOf(`http://127.0.0.1:${port}${path}`, { headers })).toBe(401);
  const tunnel = new Berth({ url: `http://127.0.0.1:${port}`, apiKey: server.adminKey }).machines
    .ref(machine.id)
    .connect(3000);
  await expect(tunnel).rejects.toMatchObject({ status: 401 });
  expect(await statusOf(`${url}healthz`, { port: Number(new URL(server.url).port) })).toBe(401);
});
