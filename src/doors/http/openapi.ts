import { OpenAPIRegistry, OpenApiGeneratorV31, type RouteConfig } from "@asteasolutions/zod-to-openapi";
import { z } from "zod";
import { routeGroups } from "../../contract/api/index.ts";
import type { Route } from "../../contract/api/route.ts";
import { Problem } from "../../contract/api/values.ts";
import { VERSION } from "../../contract/version.ts";

function content(payload: NonNullable<Route["response"]>): Record<string, { schema: z.ZodType }> {
  if (!("stream" in payload)) return { "application/json": { schema: payload } };
  if (payload.stream === "lines") return { "application/x-ndjson": { schema: payload.item } };
  return { [payload.mediaType]: { schema: z.string().meta({ format: "binary" }) } };
}

function describe(route: Route): RouteConfig {
  const { method, path, summary, query, body, response, upgrade } = route;
  const names = [...path.matchAll(/\{(\w+)\}/g)].map((match) => match[1]);
  const idempotencyKey = z.string().max(255).optional().describe("A repeat within 24 hours does the work once.");
  const upgrading = upgrade ? z.object({ Connection: z.literal("Upgrade"), Upgrade: z.literal(upgrade) }) : undefined;
  const status = upgrade ? 101 : response ? (route.status ?? 200) : 204;
  return {
    method: method.toLowerCase() as RouteConfig["method"],
    path,
    summary,
    request: {
      params: z.object(Object.fromEntries(names.map((name) => [name, z.string()]))),
      query,
      headers: method === "POST" ? z.object({ "Idempotency-Key": idempotencyKey }) : upgrading,
      body: body && { required: "stream" in body || !body.safeParse({}).success, content: content(body) },
    },
    responses: {
      [status]: { description: summary, content: response && content(response) },
      default: { description: "An error.", content: { "application/problem+json": { schema: Problem } } },
    },
  };
}

export function openApiDocument(): object {
  const registry = new OpenAPIRegistry();
  registry.registerComponent("securitySchemes", "apiKey", { type: "http", scheme: "bearer" });
  for (const [tag, routes] of Object.entries(routeGroups)) {
    for (const [operationId, route] of Object.entries<Route>(routes)) {
      registry.registerPath({ ...describe(route), operationId, tags: [tag] });
    }
  }
  return new OpenApiGeneratorV31(registry.definitions).generateDocument({
    openapi: "3.1.0",
    info: { title: "Berth", version: VERSION, license: { name: "Apache-2.0", identifier: "Apache-2.0" } },
    security: [{ apiKey: [] }],
  });
}
