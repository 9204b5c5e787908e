import { hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Berth } from "@berth/sdk";
import { expect } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { scratch } from "../clients/stand-in.ts";
import { PATIENCE, sh, startServer, test } from "../harness/index.ts";
import { freePort } from "../harness/server.ts";
import { serveApp, statusOf } from "./visitor.ts";

/** Port 7000 answers only after the client's end. Port 7001 ends its own side first, and then listens. */
const HALF_CLOSING = `
import hashlib, socket, threading
def answer_last(peer):
    peer.sendall(hashlib.file_digest(peer.makefile("rb"), "sha256").hexdigest().encode())
def end_first(peer):
    peer.shutdown(socket.SHUT_WR)
    open("/root/heard", "w").write(hashlib.file_digest(peer.makefile("rb"), "sha256").hexdigest())
def serve(listener, talk):
    while True:
        with listener.accept()[0] as peer:
            talk(peer)
for port, talk in [(7001, end_first), (7000, answer_last)]:
    threading.Thread(target=serve, args=(socket.create_server(("127.0.0.1", port)), talk)).start()
`;

test("berth forward carries several ports with half-close, wakes the machine, and outlives a crash of the server", async ({
  machine,
  server,
}) => {
  await machine.services.add("tcp", ["python3", "-c", HALF_CLOSING], { port: 7000 });
  const ports = machine.ports();
  expect(await ports).toContainEqual({ address: "127.0.0.1", port: 7000 });
  expect([await Array.fromAsync(ports), await ports.toArray()]).toEqual([await ports, await ports]);
  const cli = cliWith({ BERTH_HOME: server.home.root });
  const [first, second] = [await freePort(), await freePort()];
  await cli
    .start("forward", machine.name, `${first}:7000`, `${second}:7001`)
    .says(`127.0.0.1:${second} -> ${machine.name}:7001`);
  const dial = (port: number) => connect({ host: "127.0.0.1", port, allowHalfOpen: true });
  const data = randomBytes(8 << 20);

  await machine.archive();
  expect(await text(dial(first).end(data))).toBe(hash("sha256", data));
  await server.crash();
  const late = dial(second).resume();
  await once(late, "end");
  late.end(data);
  await expect.poll(() => sh(machine, "cat heard || true"), PATIENCE).toBe(hash("sha256", data));

  const open = await machine.connect(7000);
  await machine.sleep();
  expect(await text(open.end("late"))).toBe(hash("sha256", "late"));

  expect(await cli.run("forward", machine.name, "0:7001", `${first}:7000`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("another program"),
  });
  expect(await cli.run("forward", machine.name, "70000")).toMatchObject({ code: 2 });
  expect(await cli.run("forward", "nobody", "7000")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no machine"),
  });
});

test("the tunnel's route is in the OpenAPI document, and says what it needs", async ({ machine, server }) => {
  const document = await (await server.fetch("/v1/openapi.json")).json();
  expect(document).toHaveProperty(["paths", "/v1/machines/{machine}/ports/{port}", "get", "responses", "101"]);
  expect(await (await server.fetch(`/v1/machines/${machine.id}/ports/80`)).json()).toMatchObject({
    status: 400,
    hint: expect.stringContaining("berth-tcp/1"),
  });
  const headers = { connection: "Upgrade", upgrade: "berth-tcp/1" };
  expect(await statusOf(`${server.url}/v1/machines/${machine.id}/ports/80`, { headers })).toBe(401);
  expect(await statusOf(`${server.url}/v1/machines`, { headers })).toBe(404);
  await expect(machine.connect(0)).rejects.toMatchObject({ code: "invalid_argument", field: "port" });
});

test("berth url makes, lists and revokes links", async ({ machine, server }) => {
  await serveApp(machine);
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const links = await Promise.all(
    [[], ["--expires", "1h"], ["--public"]].map((flags) => cli.ok("url", machine.name, "3000", ...flags)),
  );
  for (const link of links) expect(await statusOf(link)).toBe(200);
  expect(await cli.ok("url", machine.name)).toMatch(/^3000 +yes +1 +1 +http:/m);
  await cli.ok("url", machine.name, "3000", "--revoke");
  for (const link of links) expect(await statusOf(link)).toBe(401);
  expect(await cli.run("url", machine.name, "3000", "--public", "--expires", "1h")).toMatchObject({ code: 2 });
});

test("over TLS, one wildcard certificate covers a share link, and a forward keeps its half-close", async () => {
  const directory = scratch();
  const [tlsCert, tlsKey] = [join(directory, "cert.pem"), join(directory, "key.pem")];
  const names = ["-subj", "/CN=berth", "-addext", "subjectAltName=DNS:*.previews.example.test,IP:127.0.0.1"];
  await run("openssl", ["req", "-x509", "-newkey", "ed25519", "-nodes", "-out", tlsCert, "-keyout", tlsKey, ...names]);
  await using server = await startServer({ config: { tlsCert, tlsKey, previewDomain: "previews.example.test" } });
  const url = server.url.replace("http:", "https:");
  const cli = cliWith({ BERTH_URL: url, BERTH_API_KEY: server.adminKey, NODE_EXTRA_CA_CERTS: tlsCert });
  const local = new Berth({ socketPath: server.home.socket });
  const machine = await local.machines.create({
    services: { tcp: { argv: ["python3", "-c", HALF_CLOSING], port: 7000 } },
  });
  await serveApp(machine);

  const link = await machine.url(3000, { expires: "1h" });
  const curl = ["-fsS", "--noproxy", "*", "--cacert", tlsCert, "--connect-to", "::127.0.0.1:", link];
  expect(JSON.parse(await run("curl", curl)).headers).toMatchObject({ "x-forwarded-proto": "https" });
  const port = await freePort();
  await cli.start("forward", machine.name, `${port}:7000`).says("->");
  expect(await text(connect({ host: "127.0.0.1", port, allowHalfOpen: true }).end("hello"))).toBe(
    hash("sha256", "hello"),
  );
});
