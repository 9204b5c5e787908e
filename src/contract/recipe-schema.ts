// berth.yaml as a JSON Schema, for editors. The reader of the file follows it too, so the two take the same things.
import { z } from "zod";
import { LocalRecipe } from "./api/recipes.ts";

type Schema = z.core.JSONSchema.JSONSchema;

/** `create`'s flags are singular where the API's fields are plural. Either spelling is taken. */
export const FLAG_SPELLINGS: Record<string, string> = { secret: "secrets", label: "labels", mount: "mounts" };

const isSchema = (value: unknown): value is Schema => typeof value === "object" && value !== null;

/** Adds the forms that `readYaml` takes beside the strict ones. */
function loosened(schema: Schema): Schema {
  const { properties, items, additionalProperties: values, anyOf, description } = schema;
  const inner = (part: unknown): Schema => (isSchema(part) ? loosened(part) : {});
  const canBeOff = anyOf?.some((form) => form.enum) && anyOf.some((form) => form.type === "null");
  if (anyOf) return { ...schema, anyOf: [...anyOf.map(loosened), ...(canBeOff ? [{ const: "off" }] : [])] };
  if (schema.type === "string" && !schema.enum) return { ...schema, type: ["string", "number", "boolean"] } as never;
  if (schema.type === "array")
    return { description, anyOf: [{ ...schema, items: inner(items) }, inner(items), { type: "null" }] };
  if (properties)
    return {
      ...schema,
      properties: Object.fromEntries(Object.entries(properties).map(([key, part]) => [key, inner(part)])),
    };
  if (!isSchema(values)) return schema;
  const pairs: Schema[] = values.type === "string" ? [{ type: "array", items: { type: "string", pattern: "=" } }] : [];
  return { description, anyOf: [{ ...schema, additionalProperties: inner(values) }, ...pairs, { type: "null" }] };
}

export function recipeSchema(): Schema {
  const schema = loosened(z.toJSONSchema(LocalRecipe, { io: "input", target: "draft-7" }));
  const properties = { ...schema.properties };
  for (const [flag, field] of Object.entries(FLAG_SPELLINGS))
    if (properties[field]) properties[flag] = properties[field];
  return { ...schema, title: "berth.yaml", description: "The recipe of a Berth environment.", properties };
}
