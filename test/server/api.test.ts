import { request } from "node:http";
import { expect } from "vitest";
import { GiB } from "../../src/contract/units.ts";
import { traces } from "../harness/host.ts";
import { sh, test } from "../harness/index.ts";

test("every spelling of a size means the same", async ({ machine }) => {
  for (const memory of ["2G", "2GB", "2GiB", "2g", "2048 MB", 2 * GiB]) {
    await machine.update({ memory: "1G" });
    expect((await machine.update({ memory })).memory, String(memory)).toBe(2 * GiB);
  }
});

test("bad input names its field, gives a hint, and changes nothing", async ({ server, berth }) => {
  const cases: [object, string, RegExp][] = [
    [{ name: "My Machine" }, "name", /lower-case/],
    [{ name: "../etc" }, "name", /lower-case/],
    [{ name: "m-0123456789abcdef" }, "name", /form of an id/],
    [{ memory: "2 potatoes" }, "memory", /such as 512M/],
    [{ memory: "512" }, "memory", /between 64 MiB/],
    [{ disk: -1 }, "disk", /between/],
    [{ cpus: "2" }, "cpus", /a number/],
    [{ cpus: 4000 }, "cpus", /this host/],
    [{ ttl: "soon" }, "ttl", /such as 90s/],
    [{ env: { "A=B": "c" } }, "env.A=B", /variable name/],
    [{ env: { A: "nul\0" } }, "env.A", /NUL/],
    [{ labels: { a: 1 } }, "labels.a", /text/],
    [{ memroy: "1G" }, "memroy", /did you mean memory/],
    [{ sleep_after: "1m" }, "sleep_after", /did you mean sleepAfter/],
    [{ image: "nope" }, "image", /no image/],
    [{ isolation: "docker" }, "isolation", /one of container/],
    [{ isolation: "gvisor" }, "isolation", /not available/],
  ];
  for (const [json, field, detail] of cases) {
    const response = await server.fetch("/v1/machines", { json });
    expect(response.headers.get("content-type")).toBe("application/problem+json");
    expect(await response.json()).toMatchObject({
      status: response.status,
      field,
      detail: expect.stringMatching(detail),
      hint: expect.any(String),
    });
  }
  for (const body of ["{", "[]", "null", "name=dev", Buffer.of(0xff, 0xfe)]) {
    const response = await server.fetch("/v1/machines", { method: "POST", body });
    expect(await response.json()).toMatchObject({ code: "invalid_argument", detail: expect.stringContaining("body") });
  }
  expect([await berth.machines.list().toArray(), await traces(server)]).toEqual([[], []]);
});

test("a bad command, path, query or route is refused clearly", async ({ server, machine }) => {
  const at = `/v1/machines/${machine.id}`;
  const problem = async (...args: Parameters<typeof server.fetch>) => (await server.fetch(...args)).json();
  for (const json of [{}, { argv: [] }, { argv: [""] }, { argv: ["a"], shell: "b" }, { argv: "ls" }]) {
    expect(await problem(`${at}/exec`, { json })).toMatchObject({ status: 400, field: "argv" });
  }
  expect(await problem(`${at}/exec`, { json: { shell: "cat", stdin: "*", encoding: "base64" } })).toMatchObject({
    field: "stdin",
  });
  for (const query of ["", "path=", "path=a%00b", `path=${"a".repeat(5000)}`]) {
    expect(await problem(`${at}/files?${query}`)).toMatchObject({ status: 400, field: "path" });
  }
  expect(await problem("/v1/machines?limit=0")).toMatchObject({ status: 400, field: "limit" });
  expect(await problem("/v1/machines?cursor=x")).toMatchObject({ status: 400, field: "cursor" });
  expect(await problem("/v1/machines/%ZZ")).toMatchObject({ code: "not_found" });
  expect(await problem("/v2/things")).toMatchObject({ code: "not_found" });
  expect(await problem(`${at}/exec`)).toMatchObject({ code: "method_not_allowed" });
  expect(await problem(`${at}/snapshots`, { json: { live: true } })).toMatchObject({
    code: "unsupported",
    field: "live",
  });
  expect(await machine.commands.list().toArray()).toEqual([]);
});

test("a body that is too large is refused before it is sent", async ({ server }) => {
  const headers = { authorization: `Bearer ${server.adminKey}`, "content-length": GiB };
  const status = await new Promise((resolve, reject) => {
    const upload = request(`${server.url}/v1/machines`, { method: "POST", headers }, (response) => {
      resolve(response.statusCode);
      upload.destroy();
    });
    upload.on("error", reject).flushHeaders();
  });
  expect(status).toBe(413);
});

test("a POST that is repeated under its Idempotency-Key does its work once, across a restart too", async ({
  server,
  berth,
}) => {
  const post = async (path: string, key: string, json: object) =>
    (await server.fetch(path, { json, headers: { "idempotency-key": key } })).json();
  const [first, twin] = await Promise.all([post("/v1/machines", "a", {}), post("/v1/machines", "a", {})]);
  const run = () => post(`/v1/machines/${first.id}/exec`, "b", { shell: "echo ran >> runs; echo $RANDOM" });
  const result = await run();
  await server.crash();

  expect([twin, await post("/v1/machines", "a", {}), await run()]).toEqual([first, first, result]);
  expect(await post("/v1/machines", "a", { name: "other" })).toMatchObject({ code: "idempotency_mismatch" });
  expect(await berth.machines.list().toArray()).toHaveLength(1);
  expect(await sh(berth.machines.ref(first.id), "cat runs")).toBe("ran");
});

test("health needs no key, metrics need the operator's, and the log is JSON lines", async ({
  server,
  berth,
  machine,
}) => {
  expect((await server.fetch("/healthz", { key: null })).status).toBe(200);
  expect((await server.fetch("/metrics", { key: (await berth.keys.create({ scope: "admin" })).key })).status).toBe(403);
  await machine.sleep();
  const { key } = await berth.keys.create({ scope: "read", operator: true });
  const metrics = await (await server.fetch("/metrics", { key })).text();
  expect(metrics).toContain('berth_machines{state="asleep"} 1');
  expect(metrics).toContain('route="/v1/machines/{machine}/sleep",status="200"');
  for (const line of server.log().trimEnd().split("\n")) expect(JSON.parse(line)).toHaveProperty("level");
});
