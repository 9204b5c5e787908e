// The OpenAPI document, as the generators of the Python SDK read it.
import { openApiDocument } from "../../src/doors/http/openapi.ts";

export interface Schema {
  $ref?: string;
  type?: string | string[];
  format?: string;
  description?: string;
  enum?: unknown[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
}

type Content = { content?: Record<string, { schema: Schema }> };

interface Described {
  operationId: string;
  parameters?: { name: string; in: string; required?: boolean; description?: string; schema: Schema }[];
  requestBody?: Content;
  responses: Record<string, Content>;
}

export interface Operation {
  id: string;
  method: string;
  path: string;
  query: Schema;
  body?: Schema;
  /** Of a body that is bytes. */
  mediaType?: string;
  /** Its JSON answer, or one line of it. */
  answer?: Schema;
}

const document = JSON.parse(JSON.stringify(openApiDocument())) as {
  paths: Record<string, Record<string, Described>>;
  components: { schemas: Record<string, Schema> };
};

export const components = document.components.schemas;

function operationOf(method: string, path: string, described: Described): Operation {
  const inQuery = (described.parameters ?? []).filter((parameter) => parameter.in === "query");
  const [mediaType, sent] = Object.entries(described.requestBody?.content ?? {})[0] ?? [];
  const answered = Object.entries(described.responses).find(([status]) => status !== "default")?.[1].content;
  return {
    id: described.operationId,
    method: method.toUpperCase(),
    path,
    query: {
      type: "object",
      properties: Object.fromEntries(inQuery.map(({ name, schema }) => [name, schema])),
      required: inQuery.filter(({ required }) => required).map(({ name }) => name),
    },
    ...(mediaType === "application/json" ? { body: sent?.schema } : { mediaType }),
    answer: (answered?.["application/json"] ?? answered?.["application/x-ndjson"])?.schema,
  };
}

export const operations: Operation[] = Object.entries(document.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, described]) => operationOf(method, path, described)),
);

export const referenceOf = (schema: Schema): string | undefined => schema.$ref?.split("/").at(-1);

/** The things that a value may be, each with one type. References are kept. */
export function choicesOf(schema: Schema): Schema[] {
  const listed = schema.anyOf ?? schema.oneOf;
  if (listed) return listed.flatMap(choicesOf);
  // A reference that was made nullable, or given a description.
  if (schema.allOf) return schema.allOf.flatMap(choicesOf).filter((part, index) => index === 0 || part.type === "null");
  if (!Array.isArray(schema.type)) return [schema];
  return schema.type.map((type) => (type === "null" ? { type } : { ...schema, type }));
}

export function resolvedChoicesOf(schema: Schema): Schema[] {
  return choicesOf(schema).flatMap((choice) => {
    const named = components[referenceOf(choice) ?? ""];
    return named ? resolvedChoicesOf(named) : [choice];
  });
}

/** The schema of a dictionary's values. */
export const valuesOf = ({ additionalProperties }: Schema): Schema =>
  typeof additionalProperties === "object" ? additionalProperties : {};

const RESERVED = new Set(
  `and as assert async await break class continue def del elif else except finally for from global if import in is
  lambda nonlocal not or pass raise return try while with yield`.split(/\s+/),
);

export function snake(name: string): string {
  const cased = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return RESERVED.has(cased) ? `${cased}_` : cased;
}

export const pascal = (name: string): string => name.replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());

export const singular = (name: string): string => name.replace(/(?<![su])s$/, "");

export const docstring = (text: string | undefined): string[] =>
  text ? [`    """${JSON.stringify(text).slice(1, -1)}"""`] : [];

export function plainType({ type, enum: values }: Schema): string {
  if (values)
    return `Literal[${values.flatMap((value) => (value === null ? [] : [JSON.stringify(value)])).join(", ")}]`;
  return { string: "str", integer: "int", number: "float", boolean: "bool", null: "None" }[String(type)] ?? "Any";
}

export const union = (types: string[]): string => (types.includes("Any") ? "Any" : [...new Set(types)].join(" | "));

export const exported = (names: Iterable<string>): string =>
  `__all__ = [\n${[...names]
    .sort()
    .map((name) => `    "${name}",\n`)
    .join("")}]`;
