// The operations of the OpenAPI document, and a request for each that only authorisation can refuse.
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { PATIENCE, type TestServer } from "../harness/index.ts";

export interface Operation {
  method: string;
  path: string;
  operationId: string;
  parameters?: { name: string; schema: { enum?: string[]; const?: string } }[];
}

export async function operations(server: TestServer): Promise<Operation[]> {
  const { paths } = await (await server.fetch("/v1/openapi.json", { key: null })).json();
  return Object.entries<Record<string, Operation>>(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), path })),
  );
}

/** Input that passes each route's checks, so that only authorisation can refuse it. */
const VALID: Record<string, { json: object }> = {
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

/** For the routes that take these. */
const QUERY = { path: "/root/note", wait: "0" };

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

export interface Attempt {
  key: string | null;
  /** What to put for a parameter of the path. */
  idOf: (name: string) => string;
  query?: Record<string, string>;
}

export function attempt(server: TestServer, operation: Operation, { key, idOf, query }: Attempt): Promise<Response> {
  const { method, path, operationId, parameters = [] } = operation;
  const filled = path.replace(/\{(\w+)\}/g, (_, name: string) => idOf(name));
  const upgrade = parameters.find(({ name }) => name === "Upgrade")?.schema;
  if (upgrade) return attemptUpgrade(server.url + filled, upgrade.const ?? upgrade.enum![0]!, key);
  const usual = Object.entries(QUERY).filter(([name]) => parameters.some((each) => each.name === name));
  const search = new URLSearchParams({ ...Object.fromEntries(usual), ...query }).toString();
  const body = method === "GET" || method === "DELETE" ? undefined : JSON.stringify(VALID[operationId]?.json ?? {});
  return server.fetch(`${filled}?${search}`, { method, key, body, signal: AbortSignal.timeout(PATIENCE.timeout) });
}
