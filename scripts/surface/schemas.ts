// What is described by a schema: the REST API, MCP's tools, and the files that users write.
import { z } from "zod";
import { LocalRecipe } from "../../src/contract/api/recipes.ts";
import { ERROR_STATUS } from "../../src/contract/errors.ts";
import { McpSettings } from "../../src/contract/mcp.ts";
import { FLAG_SPELLINGS } from "../../src/contract/recipe-schema.ts";
import { TOOLS } from "../../src/doors/mcp/server.ts";
import { Config } from "../../src/server/config.ts";
import { components, operations, type Schema } from "../python-sdk/schema.ts";
import { type Member, optional, type Thing } from "./list.ts";

type Described = Schema & { const?: unknown };

const nameOf = (reference: string): string => reference.replace(/.*\//, "");
const valuesOf = (schema: Described): unknown[] => schema.enum ?? (schema.const === undefined ? [] : [schema.const]);

/** A form of a union is named by the field that tells it from the others, as in `(open).url`. */
function tagOf(form: Described): string | undefined {
  const values = Object.values(form.properties ?? {}).map(valuesOf);
  return values.find((each) => each.length === 1)?.join();
}

/** Nothing in an answer is required of a caller. There, a named schema has a line of its own. */
function membersOf(schema: Described, isInput: boolean, path = ""): Member[] {
  const under = (name: string): string => (path ? `${path}.${name}` : name);
  if (schema.$ref) {
    const name = nameOf(schema.$ref);
    return isInput ? membersOf(components[name] ?? {}, true, path) : [optional(`${path}=${name}`)];
  }
  const inner = (part: Described, at = path): Member[] => membersOf(part, isInput, at);
  const fields = Object.entries(schema.properties ?? {}).flatMap(([name, field]): Member[] => [
    [under(name), isInput && Boolean(schema.required?.includes(name))],
    ...inner(field, under(name)),
  ]);
  const forms = [...(schema.oneOf ?? []), ...(schema.anyOf ?? [])].flatMap((form) => {
    const tag = tagOf(form);
    return tag === undefined ? inner(form) : [optional(under(`(${tag})`)), ...inner(form, under(`(${tag})`))];
  });
  const parts = [...(schema.allOf ?? []), schema.items, schema.additionalProperties];
  return [
    ...valuesOf(schema).map((value) => optional(`${path}=${String(value)}`)),
    ...fields,
    ...forms,
    ...parts.flatMap((part) => (typeof part === "object" ? inner(part) : [])),
  ];
}

function inputsOf(schema: z.ZodType): Member[] {
  return membersOf(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }) as Described, true);
}

export function httpSurface(): Thing[] {
  const answered = new Set<string>();
  const visit = (schema: Schema | undefined): void => {
    for (const [, name = ""] of JSON.stringify(schema ?? {}).matchAll(/"#\/components\/schemas\/(\w+)"/g)) {
      if (answered.has(name)) continue;
      answered.add(name);
      visit(components[name]);
    }
  };
  const routes = operations.flatMap(({ id, method, path, query, body, answer }): Thing[] => {
    visit(answer);
    const takes = [
      optional(`=${id}`),
      ...Object.entries({ query, body }).flatMap(([place, schema]) => {
        const members = schema ? membersOf(schema, true, place) : [];
        // Listed even when it is empty, so that a first required field is seen as one.
        return [optional(place), ...members];
      }),
    ];
    const route = `http ${method} ${path}`;
    return [[route, takes], ...(answer ? [[`${route} answers`, membersOf(answer, false)] satisfies Thing] : [])];
  });
  return [
    ...routes,
    ...[...answered, "Problem"].map((name): Thing => [`http ${name}`, membersOf(components[name] ?? {}, false)]),
    ["http errors", Object.entries(ERROR_STATUS).map(([code, status]) => optional(`${code}=${status}`))],
  ];
}

export function mcpSurface(): Thing[] {
  return [
    ["mcp settings", inputsOf(McpSettings)],
    ...TOOLS.map(({ name, input }): Thing => [`mcp tool ${name}`, inputsOf(input)]),
  ];
}

export function fileSurface(): Thing[] {
  return [
    ["file berth.yaml", [...inputsOf(LocalRecipe), ...Object.keys(FLAG_SPELLINGS).map(optional)]],
    ["file config.yaml", inputsOf(Config)],
  ];
}
