// Made from the OpenAPI document, so that a new route is checked at once, or fails here until it is placed in a list.
import { Berth, type Machine } from "@berth/sdk";
import { expect } from "vitest";
import { createCounting, run } from "../effects/counting.ts";
import { SSH_KEY } from "../fixtures/contents.ts";
import { sh, type TestServer } from "../harness/index.ts";
import { attempt, type Operation, operations } from "./operations.ts";

const { test, shop, write, arrivals } = await createCounting();

const listed = (text: string) => new Set(text.trim().split(/\s+/));

const OPERATOR_ONLY = listed(`createProject deleteProject acknowledgeRestore setPrices setQuota getStorage pruneStorage
  buildImage pullImage importImage deleteImage listHosts getHost drainHost undrainHost forgetHost moveMachine`);
/** These name nothing that exists, and change only the caller's own project. */
const OWN_PROJECT = listed(`createMachine importMachine evaluate buildEnvironment setSecret setWebhook deleteWebhook
  createVolume createKey addSshKey createConsoleLink createSocketTicket offload`);
/** A link to the console, or a ticket, has the rights of the key that asks. */
const POSTS_THAT_READ = listed("createConsoleLink createSocketTicket");
const GETS_THAT_NEED_MORE = listed("connectToPort connectSsh connectToBrowser readClipboard getWebhook listKeys");
/** What a query can name of another project's. */
const REFERENCES = listed("machine task command");

/** It is under way until the signal fires. */
async function startBuild(server: TestServer, signal: AbortSignal): Promise<string> {
  const recipe = { name: "unfinished", setup: ["sleep 600"] };
  const { body } = await server.fetch("/v1/builds", { json: { recipe }, signal });
  const { value } = await body!.getReader().read();
  return JSON.parse(Buffer.from(value!).toString().split("\n")[0]!).build;
}

/** One of each thing that a path can name, so that no refusal is for want of the thing. */
async function fillProject(server: TestServer, machine: Machine, signal: AbortSignal) {
  const { berth } = server;
  await machine.files.write("note", "private");
  await berth.secrets.set("TOKEN", { value: "not-for-rivals", hosts: ["example.test"] });
  await machine.services.add("web", "sleep 600");
  await machine.url(8000, { public: true });
  await machine.network.allow(shop, { writes: "ask", wait: 0 });
  await run(machine, write("POST", "/orders", "private"));
  await machine.task.checkpoints.save("private");
  return {
    machine: machine.id,
    task: machine.taskId,
    command: (await machine.commands.start("sleep 600", { tty: true })).id,
    snapshot: (await machine.snapshot("mark")).id,
    effect: (await machine.effects().toArray())[0]!.id,
    environment: (await berth.environments.build({ name: "finished" })).id,
    build: await startBuild(server, signal),
    volume: (await berth.volumes.create({ name: "private" })).id,
    key: (await berth.keys.create({ scope: "read" })).id,
    sshKey: (await berth.sshKeys.add({ publicKey: SSH_KEY })).id,
    project: (await berth.projects.list().toArray())[0]!.id,
    secret: "TOKEN",
  };
}

/** Parts of the things above, and what belongs to the host. */
const OTHER_NAMES = { service: "web", port: "8000", digest: "0".repeat(64), image: "debian-13", host: "one" };

const idsFor =
  (ids: Record<string, string>, { path }: Operation) =>
  (name: string) => {
    const id = { ...OTHER_NAMES, ...ids }[path.startsWith("/v1/ssh-keys") ? "sshKey" : name];
    if (id === undefined) throw new Error(`fillProject must make something for {${name}} in ${path}`);
    return id;
  };

test("every route refuses a request with no key or a wrong one", async ({ server, berth: _ }) => {
  const all = await operations(server);
  const known = all.map(({ operationId }) => operationId);
  expect(known).toEqual(expect.arrayContaining([...OPERATOR_ONLY, ...OWN_PROJECT, ...GETS_THAT_NEED_MORE]));
  for (const operation of all) {
    for (const key of [null, "berth_wrong"])
      expect.soft((await attempt(server, operation, { key, idOf: () => "1" })).status, operation.operationId).toBe(401);
  }
});

test("a read key only looks, and another project's key neither sees nor changes anything", async ({
  server,
  berth,
  machine,
}) => {
  const leaving = new AbortController();
  const ids = await fillProject(server, machine, leaving.signal);
  await berth.projects.create({ name: "rival" });
  const reader = (await berth.keys.create({ scope: "read" })).key;
  const rival = (await berth.keys.create({ scope: "admin", project: "rival" })).key;
  const { latestCursor } = await berth.timeline.page({ limit: 1 });

  for (const operation of await operations(server)) {
    const { method, path, operationId, parameters = [] } = operation;
    const idOf = idsFor(ids, operation);
    const isOperators = OPERATOR_ONLY.has(operationId);
    const reads = method === "GET" ? !GETS_THAT_NEED_MORE.has(operationId) : POSTS_THAT_READ.has(operationId);

    const read = await attempt(server, operation, { key: reader, idOf });
    await read.body?.cancel();
    if (reads && !isOperators) expect.soft([401, 403], `a read key, ${operationId}`).not.toContain(read.status);
    else expect.soft(read.status, `a read key, ${operationId}`).toBe(403);

    if (OWN_PROJECT.has(operationId)) continue;
    const asRival = async (query?: Record<string, string>) => {
      const response = await attempt(server, operation, { key: rival, idOf, query });
      return { status: response.status, body: await response.text() };
    };
    const { status, body } = await asRival();
    const about = `another project, ${operationId}: ${body}`;
    if (isOperators) expect.soft(status, about).toBe(403);
    else if (path.includes("{")) expect.soft(status, about).toBe(404);
    else {
      expect.soft(method, `${operationId} belongs in one of the lists`).toBe("GET");
      for (const hidden of [...Object.values(ids), machine.name]) expect.soft(body, about).not.toContain(hidden);
      for (const { name } of parameters.filter(({ name }) => REFERENCES.has(name))) {
        // Asked about what is not its own, it learns no more than about what does not exist.
        const [real, madeUp] = [idOf(name), idOf(name).replace(/.{4}$/, "0000")];
        const [one, other] = [await asRival({ [name]: real }), await asRival({ [name]: madeUp })];
        const plain = (text: string) => text.replaceAll(real, madeUp).replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "");
        expect.soft([one.status, plain(one.body)], `${operationId}?${name}`).toEqual([other.status, plain(other.body)]);
      }
      if (parameters.some(({ name }) => name === "allProjects"))
        expect.soft((await asRival({ allProjects: "true" })).status, `${operationId}?allProjects`).toBe(403);
    }
  }

  const { machines, environments, keys } = new Berth({ url: server.url, apiKey: rival });
  const namesake = await machines.create({ name: machine.name });
  const throughBodies = [
    () => machines.create({ from: ids.snapshot }),
    () => machines.create({ task: ids.task }),
    () => machines.create({ environment: ids.environment }),
    () => machines.create({ secrets: [ids.secret] }),
    () => machines.create({ mounts: ["private:/data"] }),
    () => environments.build({ name: "copy", secrets: [ids.secret] }),
    () => keys.create({ project: ids.project }),
    () => namesake.rollback(ids.snapshot),
    () => namesake.diff({ from: ids.snapshot }).toArray(),
    () => namesake.diff({ to: ids.snapshot }).toArray(),
    () => namesake.secrets.grant(ids.secret),
  ];
  for (const ask of throughBodies) await expect.soft(ask(), String(ask)).rejects.toMatchObject({ code: "not_found" });
  await expect(berth.projects.delete("rival")).rejects.toMatchObject({ code: "in_use" });
  await namesake.delete();
  await berth.projects.delete("rival");
  await expect(keys.list().toArray()).rejects.toMatchObject({ code: "unauthenticated" });

  const since = await berth.timeline.list({ cursor: latestCursor }).toArray();
  const byThoseKeys = since.filter(({ actor }) => /^key:(?!admin$)/.test(actor));
  expect(byThoseKeys.filter(({ kind }) => !["file.read", "machine.exported"].includes(kind))).toEqual([]);
  expect([await sh(machine, "cat note"), (await berth.commands.get(ids.command)).state]).toEqual([
    "private",
    "running",
  ]);
  expect([(await berth.effects.get(ids.effect)).state, arrivals]).toEqual(["held", []]);
  expect((await server.fetch(`/v1/builds/${ids.build}`, { method: "DELETE" })).status).toBe(204);
  leaving.abort();
  await berth.environments.delete(ids.environment);
});
