// zod's own record drops the key `__proto__` in silence, before any check sees it.
import { z } from "zod";

const ODD_KEY = "__proto__";

const Dictionary = z.core.$constructor<z.ZodRecord>("Dictionary", (schema, definition) => {
  z.ZodRecord.init(schema, definition);
  const parseOthers = schema._zod.parse.bind(schema._zod);
  const [key, value] = [definition.keyType._zod, definition.valueType._zod];
  schema._zod.parse = (payload, context) => {
    const input: unknown = payload.value;
    const result = settled(parseOthers(payload, context));
    if (!z.core.util.isPlainObject(input) || !Object.hasOwn(input, ODD_KEY)) return result;
    const named = settled(key.run({ value: ODD_KEY, issues: [] }, context));
    const held = settled(value.run({ value: input[ODD_KEY], issues: [] }, context));
    result.issues.push(...z.core.util.prefixIssues(ODD_KEY, [...named.issues, ...held.issues]));
    // Defined, as an assignment would set the prototype.
    const property = { value: held.value, enumerable: true, writable: true, configurable: true };
    Object.defineProperty(result.value, ODD_KEY, property);
    return result;
  };
});

function settled<T>(result: T | Promise<T>): T {
  if (result instanceof Promise) throw new TypeError("a dictionary takes no asynchronous checks");
  return result;
}

/** A record whose keys a user or a guest chooses. Every key is either kept or refused. */
export function dictionary<Key extends z.ZodString, Value extends z.ZodType>(
  keyType: Key,
  valueType: Value,
): z.ZodRecord<Key, Value> {
  return new Dictionary({ type: "record", keyType, valueType }) as z.ZodRecord<Key, Value>;
}
