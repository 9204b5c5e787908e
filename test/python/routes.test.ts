import { join } from "node:path";
import { expect, test } from "vitest";
import type { z } from "zod";
import { REGENERATE } from "../../scripts/python-sdk/generate.ts";
import { type Operation, operations, resolvedChoicesOf, type Schema } from "../../scripts/python-sdk/schema.ts";
import { routeGroups } from "../../src/contract/api/index.ts";
import type { Route } from "../../src/contract/api/route.ts";
import { line, standIn } from "../clients/stand-in.ts";
import { BOTH_CLIENTS, python } from "./pytest.ts";

const routes: Record<string, Route> = Object.assign({}, ...Object.values(routeGroups));

/** Values that end a wait, or that the SDK reads. */
const SAMPLES: Record<string, unknown> = {
  nextCursor: null,
  error: null,
  control: null,
  request: null,
  url: "ws://a.test",
};

/** An answer with every field filled in. Of several choices it takes the last, which is the one that ends a stream. */
function sample(schema: Schema, field = ""): unknown {
  if (field in SAMPLES) return SAMPLES[field];
  const choice = resolvedChoicesOf(schema).findLast(({ type }) => type !== "null") ?? {};
  if (choice.enum) return choice.enum.includes("done") ? "done" : choice.enum.findLast((value) => value !== null);
  if (choice.type === "array") return [sample(choice.items ?? {})];
  if (choice.type === "string") return choice.format === "date-time" ? "2026-01-31T09:00:00.000Z" : "text";
  if (choice.type !== "object") return choice.type === "boolean" ? true : 1;
  return Object.fromEntries(
    Object.entries(choice.properties ?? {}).map(([name, value]) => [name, sample(value, name)]),
  );
}

const operationAt = (method: string | undefined, path: string): Operation | undefined =>
  operations.find(
    (each) => each.method === method && new RegExp(`^${each.path.replace(/\{\w+\}/g, "[^/]+")}$`).test(path),
  );

function howToAdd({ id, method, path, query, body }: Operation): string {
  const parts = [`routes.${id}`, ...[...path.matchAll(/\{(\w+)\}/g)].map((match) => match[1])];
  if (Object.keys(query.properties ?? {}).length > 0) parts.push("query={...}");
  if (body) parts.push("body={...}");
  return `The Python SDK never sends ${id} (${method} ${path}).
  1. In sdk/python/src/berth/_async, add a method that does: await self._api.call(${parts.join(", ")})
  2. Run \`${REGENERATE}\`, which writes the route, its answer's class and the blocking twin.
  3. Call the method in test/python/every_call.py.`;
}

test.each(BOTH_CLIENTS)(
  "the %s client reaches every route, with requests that the contract accepts",
  async (_, read) => {
    const server = await standIn(async ({ body, request, response, path }) => {
      const sent = String(await body());
      const { id = "", answer } = operationAt(request.method, path) ?? {};
      if (id === "buildEnvironment") {
        const { digest } = JSON.parse(sent).recipe.files[0].upload;
        response.write(line({ type: "started", build: "b-1" }) + line({ type: "upload", digest }));
        return response.end(line({ error: { code: "build_failed", detail: "stop", hint: "" } }));
      }
      response.end(answer && line(sample(answer)));
    });
    const script = join(import.meta.dirname, "every_call.py");
    const env = { BERTH_URL: server.url, BERTH_API_KEY: "key", BERTH_PROJECT: "web" };
    const { code, stderr } = await python(
      ["-W", "error", "-c", `__file__ = ${JSON.stringify(script)}\n${read(script)}`],
      env,
    );
    expect(
      code,
      `test/python/every_call.py failed. If a route or a field is new, run \`${REGENERATE}\`.\n${stderr}`,
    ).toBe(0);

    // The SDK gives the address of a WebSocket, for another client to open.
    const missing = new Set(operations.filter(({ id }) => routes[id]?.upgrade !== "websocket"));
    for (const { request, path, query, body } of server.seen) {
      const operation = operationAt(request.method, path);
      const route = routes[operation?.id ?? ""];
      if (!operation || !route) throw new Error(`${request.method} ${path} is no route: run \`${REGENERATE}\``);
      missing.delete(operation);
      const name = `the Python SDK's request to ${operation.id}`;
      expect(request.headers).toMatchObject({ authorization: "Bearer key", "berth-project": "web" });
      expect("idempotency-key" in request.headers, name).toBe(route.method === "POST");
      if (route.query) expect(route.query.safeParse(query).error, name).toBeUndefined();
      else expect(query, name).toEqual({});
      if (route.body && "stream" in route.body)
        expect(request.headers["content-type"], name).toBe(route.body.mediaType);
      else if (route.body) {
        expect((route.body as z.ZodType).safeParse(JSON.parse(String(await body()))).error, name).toBeUndefined();
      }
    }
    if (missing.size > 0) throw new Error([...missing].map(howToAdd).join("\n"));
  },
);
