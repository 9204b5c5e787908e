import { readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Berth } from "@berth/sdk";
import { expect } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, type TestServer, test } from "../harness/index.ts";

const codeIn = (link: string) => link.split("#code=")[1]!;
const clientWith = ({ url }: TestServer, apiKey: string, project?: string) => new Berth({ url, apiKey, project });
const REFUSED = { code: "unauthenticated" };

const session = (server: TestServer, method: string, authorization: string, headers = {}) =>
  server.fetch("/console/session", { method, key: null, headers: { authorization, ...headers } });

async function signIn(server: TestServer, authorization: string): Promise<string> {
  const response = await session(server, "POST", authorization);
  expect([response.status, response.headers.get("set-cookie")]).toEqual([201, null]);
  return (await response.json()).token;
}

test("a link signs in once, with the rights of its key, until that key is revoked", async ({ server, berth }) => {
  const { key, id } = await berth.keys.create({ scope: "read" });
  const { url } = await clientWith(server, key).consoleLink({ page: "machines/dev" });
  expect(url).toBe(`${server.url}/console/machines/dev#code=${codeIn(url)}`);
  await expect(clientWith(server, codeIn(url)).whoAmI()).rejects.toMatchObject(REFUSED);

  const race = await Promise.all([1, 2, 3].map(() => session(server, "POST", `Code ${codeIn(url)}`)));
  expect(race.map(({ status }) => status).sort((a, b) => a - b)).toEqual([201, 401, 401]);
  const { token } = await race.find(({ ok }) => ok)!.json();
  const browser = clientWith(server, token);
  await server.crash();
  expect(await browser.whoAmI()).toMatchObject({ scope: "read", operator: false, keyId: id });
  await expect(browser.machines.create()).rejects.toMatchObject({ code: "forbidden" });

  // A session cannot renew itself, by any of the three ways in.
  await expect(browser.consoleLink()).rejects.toMatchObject({ code: "forbidden" });
  expect((await session(server, "POST", `Bearer ${token}`)).status).toBe(403);
  expect((await session(server, "POST", `Code ${token}`)).status).toBe(401);

  const unused = await clientWith(server, key).consoleLink();
  await berth.keys.delete(id);
  await expect(browser.whoAmI()).rejects.toMatchObject(REFUSED);
  expect((await session(server, "POST", `Code ${codeIn(unused.url)}`)).status).toBe(401);
  for (const page of ["//other.test", "../v1/me", "a#b", "a?b"])
    await expect(berth.consoleLink({ page })).rejects.toMatchObject({ code: "invalid_argument" });
});

test("a session ends at sign-out or at its time, and only its hash is stored", async ({ server, berth }) => {
  const [left, old] = [
    await signIn(server, `Bearer ${server.adminKey}`),
    await signIn(server, `Bearer ${server.adminKey}`),
  ];
  const { url } = await berth.consoleLink();
  expect((await session(server, "DELETE", `Bearer ${left}`)).status).toBe(204);
  await expect(clientWith(server, left).whoAmI()).rejects.toMatchObject(REFUSED);
  expect((await clientWith(server, old).whoAmI()).operator).toBe(true);

  using db = new DatabaseSync(server.home.database, { timeout: PATIENCE.timeout });
  const stored = JSON.stringify(db.prepare("select * from consoleTokens").all()) + server.log();
  for (const secret of [old, codeIn(url)]) expect(stored).not.toContain(secret);
  const pass = (minutes: number) =>
    db.prepare("update consoleTokens set expiresAt = expiresAt - ?").run(minutes * 60_000);
  pass(5);
  expect((await session(server, "POST", `Code ${codeIn(url)}`)).status).toBe(401);
  await clientWith(server, old).whoAmI();
  pass(12 * 60);
  await expect(clientWith(server, old).whoAmI()).rejects.toMatchObject(REFUSED);
});

test("`berth console` needs no key as root, keeps its project, and starts the browser", async ({ server, berth }) => {
  await berth.projects.create({ name: "web" });
  const opener = join(cliWith({}).cwd, "browser");
  writeFileSync(opener, '#!/bin/sh\necho "$1" >>"$0.log"\n', { mode: 0o755 });
  writeFileSync(`${opener}.log`, "");
  const link = await cliWith({ BERTH_HOME: server.home.root, BROWSER: opener }).ok("console", "--project", "web");
  expect(link).toContain(`${server.url}/console/#code=`);
  await expect.poll(() => readFileSync(`${opener}.log`, "utf8"), PATIENCE).toBe(`${link}\n`);
  const root = clientWith(server, await signIn(server, `Code ${codeIn(link)}`));
  expect(await root.whoAmI()).toMatchObject({ project: "web", operator: true, keyId: null });
});

test("a page of another origin is refused even with a key, and a cookie counts for nothing", async ({ server }) => {
  const token = await signIn(server, `Bearer ${server.adminKey}`);
  const statusWith = async (headers: Record<string, string>) => (await server.fetch("/v1/me", { headers })).status;
  const preview = server.url.replace("127.0.0.1", "3000-m-0000000000000000.localhost");
  for (const headers of [
    { origin: preview },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { "sec-fetch-site": "same-site" },
    { "sec-fetch-site": "cross-site", origin: server.url },
  ] as Record<string, string>[]) {
    expect(await statusWith(headers), JSON.stringify(headers)).toBe(403);
    expect((await session(server, "POST", `Bearer ${server.adminKey}`, headers)).status).toBe(403);
  }
  expect(await statusWith({ origin: server.url })).toBe(200);
  expect(await statusWith({ origin: "https://proxy.test", "sec-fetch-site": "same-origin" })).toBe(200);
  const withCookie = await server.fetch(`/v1/me`, { key: null, headers: { cookie: `token=${token}` } });
  expect(withCookie.status).toBe(401);
});

test("the console serves its own files alone, and never under a preview's name", async ({ server }) => {
  const ask = (path: string, headers = {}) =>
    new Promise<{ status?: number; headers: Record<string, unknown> }>((resolve) =>
      get(server.url, { path, headers, agent: false }, (answer) =>
        resolve({ status: answer.resume().statusCode, headers: answer.headers }),
      ),
    );
  const policy = (await ask("/console/machines/dev")).headers["content-security-policy"];
  expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'.*trusted-types 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|http/);
  const script = await ask("/console/assets/main.js");
  expect((await ask("/console/assets/main.js", { "if-none-match": script.headers.etag })).status).toBe(304);
  for (const name of ["../server.js", "..%2fserver.js", "none.js"])
    expect((await ask(`/console/assets/${name}`)).status, name).toBe(404);
  expect((await ask("/console/", { host: "3000-m-0000000000000000.localhost" })).status).toBe(401);
  expect((await ask("/", { accept: "text/html" })).headers.location).toBe("/console/");
});
