import * as fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { dictionary } from "./dictionary.ts";

const keys = fc.oneof(
  fc.constantFrom(...Object.getOwnPropertyNames(Object.prototype)),
  fc.constant("__proto__"),
  fc.string(),
);

test("every key comes through as data, whatever an object inherits under that name", async () => {
  const schema = dictionary(z.string(), z.object({ n: z.coerce.number() })).describe("A copy behaves alike.");
  await fc.assert(
    fc.asyncProperty(fc.uniqueArray(keys), async (names) => {
      const parsed = schema.parse(Object.fromEntries(names.map((name, n) => [name, { n: `${n}` }])));
      expect(new Map(Object.entries(parsed))).toEqual(new Map(names.map((name, n) => [name, { n }])));
      expect(Object.getPrototypeOf(parsed)).toBe(Object.prototype);
    }),
    { seed: 1 },
  );
});

test("__proto__ meets the checks of any other key, and the schema is published as a record", () => {
  const refused = (schema: z.ZodType) => schema.safeParse(JSON.parse('{"__proto__":"x"}')).error?.issues;
  const any = dictionary(z.string(), z.string());
  expect(refused(dictionary(z.string().regex(/^a/, "no"), z.string()))).toMatchObject([
    { path: ["__proto__"], message: "no" },
  ]);
  expect(refused(dictionary(z.string(), z.number()))).toMatchObject([{ path: ["__proto__"], code: "invalid_type" }]);
  expect(refused(any.refine((all) => Object.keys(all).length === 0))).toHaveLength(1);
  expect(z.toJSONSchema(any)).toEqual(z.toJSONSchema(z.record(z.string(), z.string())));
});
