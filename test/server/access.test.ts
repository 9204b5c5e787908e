import { readdir, readFile, stat } from "node:fs/promises";
import { get } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Berth } from "@berth/sdk";
import { describe, expect } from "vitest";
import { sh, type TestServer, test } from "../harness/index.ts";

interface Operation {
  method: string;
  path: string;
  operationId: string;
  parameters?: { name: string; schema: { enum?: string[]; const?: string } }[];
}

async function operations(server: TestServer): Promise<Operation[]> {
  const { paths } = await (await server.fetch("/v1/openapi.json", { key: null })).json();
  return Object.entries<Record<string, Operation>>(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), path })),
  );
}

/** Input that passes each route's checks, so that only authorisation can refuse it. */
const VALID: Record<string, { query?: string; json?: object }> = {
  evaluate: { json: { ts: "1" } },
  exec: { json: { argv: ["true"] } },
  startCommand: { json: { argv: ["true"] } },
  buildImage: { json: { recipe: "none" } },
  pullImage: { json: { reference: "localhost:1/none" } },
  startAgent: { json: { agent: "pi", prompt: "hello" } },
  resizeCommand: { json: { cols: 1, rows: 1 } },
  signalCommand: { json: { signal: "KILL" } },
  makeDirectory: { json: { path: "x" } },
  moveFile: { json: { from: "note", to: "x" } },
  rollbackMachine: { json: { snapshot: "mark" } },
  updateTask: { json: { prompt: "x" } },
  saveCheckpoint: { json: { data: 1 } },
  reportAttempt: { json: { command: "x", exitCode: 0 } },
  decide: { json: { text: "x", why: "y" } },
  claimOnce: { json: { key: "x", holder: "h".repeat(16) } },
  finishOnce: { json: { key: "x", holder: "h".repeat(16) } },
  settleOnce: { json: { key: "x", as: "retry" } },
  addService: { json: { name: "web", shell: "true" } },
  useBrowser: { json: { action: "read" } },
  sendDesktopInput: { json: { action: "press", keys: "a" } },
  writeClipboard: { json: { text: "x" } },
  takeControl: { json: { viewer: "v".repeat(16) } },
  askForPerson: { json: { reason: "x" } },
  createSocketTicket: { json: { path: "/v1/x" } },
  addSshKey: { json: { publicKey: "ssh-ed25519 AAAA" } },
  setSecret: { json: { value: "x", hosts: ["example.test"] } },
  buildEnvironment: { json: { recipe: { name: "made" } } },
  setWebhook: { json: { url: "https://example.test/" } },
  offload: { json: { snapshot: "none" } },
  createVolume: { json: { name: "made" } },
  createProject: { json: { name: "made" } },
};

/** fetch cannot ask for an upgrade. */
function attemptUpgrade(url: string, upgrade: string, key: string | null): Promise<Response> {
  const headers = { connection: "Upgrade", upgrade, ...(key && { authorization: `Bearer ${key}` }) };
  return new Promise((resolve, reject) => {
    get(url, { headers }, (answer) =>
      resolve(text(answer).then((body) => new Response(body, { status: answer.statusCode }))),
    )
      .on("upgrade", () => reject(new Error(`${url} was let through`)))
      .on("error", reject);
  });
}

function attempt(
  server: TestServer,
  { method, path, operationId, parameters }: Operation,
  ids: Record<string, string>,
  key: string | null,
) {
  const filled = path.replace(/\{(\w+)\}/g, (_, name: string) => ids[name] ?? "1");
  const upgrade = parameters?.find(({ name }) => name === "Upgrade")?.schema;
  if (upgrade) return attemptUpgrade(server.url + filled, upgrade.const ?? upgrade.enum![0]!, key);
  const { json = {}, query = /\/files(?!\/m)/.test(path) ? "path=note" : "" } = VALID[operationId] ?? {};
  const body = method === "GET" || method === "DELETE" ? undefined : JSON.stringify(json);
  return server.fetch(`${filled}?${query}`, { method, key, body });
}

describe("every route of the OpenAPI document", () => {
  test("refuses a request with no key or a wrong one", async ({ server, berth: _ }) => {
    const all = await operations(server);
    expect(all.length).toBeGreaterThan(40);
    for (const operation of all) {
      for (const key of [null, "berth_wrong"]) {
        expect((await attempt(server, operation, {}, key)).status, operation.operationId).toBe(401);
      }
    }
  });

  test("that changes something refuses a read key, and none shows another project anything", async ({
    server,
    berth,
    machine,
  }) => {
    await machine.files.write("note", "private");
    const project = await berth.projects.create({ name: "rival" });
    const [reader, rival] = [
      await berth.keys.create({ scope: "read" }),
      await berth.keys.create({ scope: "admin", project: "rival" }),
    ];
    const command = await machine.commands.start("sleep 600", { tty: true });
    const snapshot = await machine.snapshot("mark");
    await berth.secrets.set("TOKEN", { value: "not-for-rivals", hosts: ["example.test"] });
    await machine.services.add("web", "sleep 600");
    const ids = {
      machine: machine.id,
      task: machine.taskId,
      command: command.id,
      snapshot: snapshot.id,
      key: reader.id,
      project: project.id,
      secret: "TOKEN",
      volume: (await berth.volumes.create({ name: "private" })).id,
      service: "web",
    };

    for (const operation of await operations(server)) {
      const { method, path, operationId } = operation;
      // A link to the console, or a ticket, has the rights of the key that asks.
      if (method !== "GET" && !["createConsoleLink", "createSocketTicket"].includes(operationId))
        expect((await attempt(server, operation, ids, reader.key)).status, operationId).toBe(403);
      // These make something new in the caller's own project.
      if ((!path.includes("{") && method !== "GET") || operationId === "setSecret") continue;
      const response = await attempt(server, operation, ids, rival.key);
      const body = await response.text();
      if (path.includes("{")) expect([403, 404], `${operationId}: ${body}`).toContain(response.status);
      else
        for (const secret of [machine.id, machine.name, snapshot.id, reader.id, "TOKEN", ids.volume])
          expect(body, operationId).not.toContain(secret);
    }

    const outsider = new Berth({ url: server.url, apiKey: rival.key });
    await expect(outsider.machines.create({ from: snapshot.id })).rejects.toMatchObject({ code: "not_found" });
    const namesake = await outsider.machines.create({ name: machine.name });
    await expect(namesake.rollback(snapshot.id)).rejects.toMatchObject({ code: "not_found" });
    await expect(berth.projects.delete("rival")).rejects.toMatchObject({ code: "in_use" });
    await namesake.delete();
    await berth.projects.delete("rival");
    await expect(outsider.whoAmI()).rejects.toMatchObject({ code: "unauthenticated" });
    expect([await sh(machine, "cat note"), (await berth.commands.get(command.id)).state]).toEqual([
      "private",
      "running",
    ]);
  });
});

test("a key cannot make one that has more rights than itself", async ({ berth, server }) => {
  await berth.projects.create({ name: "other" });
  const as = async (scope: "operate" | "admin", project?: string) =>
    new Berth({ url: server.url, apiKey: (await berth.keys.create({ scope })).key, project });
  const [operate, admin] = [await as("operate"), await as("admin")];

  await expect(operate.keys.create({ scope: "read" })).rejects.toMatchObject({ code: "forbidden" });
  await expect(admin.keys.create({ scope: "admin", operator: true })).rejects.toMatchObject({ code: "forbidden" });
  await expect(admin.keys.create({ project: "other" })).rejects.toMatchObject({ code: "not_found" });
  await expect(admin.keys.delete("admin")).rejects.toMatchObject({ code: "forbidden" });
  await expect((await as("admin", "other")).whoAmI()).rejects.toMatchObject({ code: "not_found" });

  const made = await admin.keys.create({ scope: "read" });
  const reader = new Berth({ url: server.url, apiKey: made.key });
  expect(await reader.whoAmI()).toMatchObject({ project: "default", scope: "read", operator: false });
  await admin.keys.delete(made.id);
  await expect(reader.whoAmI()).rejects.toMatchObject({ code: "unauthenticated" });
});

test("a key is stored nowhere in the clear, and the home is root's alone", async ({ berth, server }) => {
  const { key } = await berth.keys.create({ name: "once" });
  const files = (await readdir(server.home.root)).filter((name) => /\.(db|db-wal|log)$/.test(name));
  expect(files).toContain("berth.db-wal");
  for (const name of files) {
    const content = await readFile(join(server.home.root, name));
    expect([content.includes(key), content.includes(server.adminKey)], name).toEqual([false, false]);
  }
  for (const path of [server.home.root, server.home.pool, server.home.adminKey, server.home.socket]) {
    expect((await stat(path)).mode & 0o077, path).toBe(0);
  }
});

test("root needs no key on the socket", async ({ server }) => {
  expect(await new Berth({ socketPath: server.home.socket }).whoAmI()).toMatchObject({ operator: true, keyId: null });
});
