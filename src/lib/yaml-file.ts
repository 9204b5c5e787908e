// Reads YAML as people write it, for a schema: what the schema wants decides what a value means, and a mistake is
// named with its line.
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type YAMLError,
} from "yaml";
import { z } from "zod";
import { BerthError } from "../contract/errors.ts";

type Schema = z.core.JSONSchema.JSONSchema;

export interface YamlFile {
  /** With its comments, for writing it back. */
  document: Document;
  /** Shaped for the schema, and not yet checked against it. */
  values: unknown;
  /** `FILE:LINE` of a field such as `setup.2`, or of the nearest thing above it that the file has. */
  placeOf: (field: string | undefined) => string;
}

/** Aliases of aliases grow exponentially. */
const MAX_VALUES = 100_000;
const QUOTE = 'put a value in quotes if it starts with @, * or another sign, or holds ": " or " #"';
const ADVICE: Partial<Record<YAMLError["code"], string>> = {
  TAB_AS_INDENT: "indent with spaces",
  DUPLICATE_KEY: "keep one of the two, or merge them",
  MULTIPLE_DOCS: "remove that `---`, or move what follows it to another file",
  BAD_INDENT: "line it up with the keys or items beside it",
};

function formsOf(schema: unknown): Schema[] {
  if (typeof schema !== "object" || schema === null) return [];
  const { anyOf, type } = schema as Schema;
  if (Array.isArray(type)) return type.map((each) => ({ ...schema, type: each }));
  return anyOf ? anyOf.flatMap(formsOf) : [schema as Schema];
}

function decode(bytes: Uint8Array, name: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new BerthError("invalid_argument", `${name} is not UTF-8 text`, { hint: "save it as UTF-8", cause });
  }
}

/** What text from a web page or a chat brings along. The parser's own message would not name it. */
const PASTED = [
  { pattern: /^[ -]*([\w.-]+:)?\u00a0/gm, message: "this line has a no-break space", hint: "type a plain space there" },
  { pattern: /^```/gm, message: "this line is a Markdown fence", hint: "remove the lines that start with ```" },
];

function findPasted(text: string, document: Document): { offset: number; message: string; hint: string } | undefined {
  // In a block of text, both are the text's own.
  const blocks: [number, number, number][] = [];
  visit(document, {
    Scalar(_, { type, range }) {
      if (type?.startsWith("BLOCK") && range) blocks.push(range);
    },
  });
  return PASTED.flatMap(({ pattern, ...said }) =>
    [...text.matchAll(pattern)].map(({ index }) => ({ offset: index, ...said })),
  ).find(({ offset }) => !blocks.some(([from, to]) => offset >= from && offset < to));
}

/** `spellings` are other names for keys at the top. */
export function readYaml(
  bytes: Uint8Array,
  name: string,
  schema: z.ZodType,
  spellings: Record<string, string> = {},
): YamlFile {
  const lineCounter = new LineCounter();
  const text = decode(bytes, name).replace(/\r\n?/g, "\n");
  const document = parseDocument(text, { lineCounter, prettyErrors: false });
  const at = (offset = 0): string => `${name}:${lineCounter.linePos(offset).line}`;
  const mistake = (offset: number | undefined, message: string, hint: string): BerthError =>
    new BerthError("invalid_argument", `${at(offset)}: ${message}`, { hint });
  const pasted = findPasted(text, document);
  if (pasted) throw mistake(pasted.offset, pasted.message, pasted.hint);
  // A warning is a tag or a directive that would be dropped in silence.
  const [error] = [...document.errors, ...document.warnings];
  if (error) throw mistake(error.pos[0], error.message, ADVICE[error.code] ?? QUOTE);

  const offsets = new Map<string, number | undefined>();
  let count = 0;

  /** Its keys and values, after those that `<<` merges in. */
  function entriesOf(node: unknown, depth = 0): { key: string; value: unknown; offset: number | undefined }[] {
    const map = isAlias(node) ? node.resolve(document) : node;
    if (depth > 16 || ++count > MAX_VALUES) throw mistake(0, "its aliases repeat without end", "write the values out");
    if (isSeq(map)) return map.items.toReversed().flatMap((item) => entriesOf(item, depth + 1));
    if (!isMap(map))
      throw mistake(isNode(node) ? node.range?.[0] : 0, "<< needs the alias of a map", "write <<: *NAME");
    const all = map.items.map(({ key, value }) => ({
      key: isScalar(key) ? (key.source ?? String(key.value)) : String(key),
      value,
      offset: isNode(key) ? key.range?.[0] : undefined,
    }));
    const merged = all.filter(({ key }) => key === "<<").flatMap(({ value }) => entriesOf(value, depth + 1));
    return [...merged, ...all.filter(({ key }) => key !== "<<")];
  }

  function shape(written: unknown, wanted: unknown, path: string[]): unknown {
    const offset = isNode(written) ? written.range?.[0] : undefined;
    const node = isAlias(written) ? written.resolve(document) : written;
    if (isAlias(written) && !node)
      throw mistake(offset, `*${written.source} is read as an alias, and nothing has that name`, QUOTE);
    if (path.length > 32 || ++count > MAX_VALUES)
      throw mistake(offset, "its aliases repeat without end", "write the values out");
    if (isNode(node) && node.tag === "!")
      throw mistake(offset, "a ! at the start of a value is dropped by YAML", QUOTE);
    if (!offsets.has(path.join("."))) offsets.set(path.join("."), offset);
    const forms = formsOf(wanted);
    const form = (type: string): Schema | undefined => forms.find((each) => each.type === type);
    const [list, object] = [form("array"), form("object")];

    if (!isNode(node) || (isScalar(node) && node.value === null)) {
      if (form("null")) return null;
      // A key with nothing after it is as good as left out.
      return isScalar(node) && node.source && form("string") ? node.source : undefined;
    }
    if (isSeq(node)) {
      const items = node.items.map((item, index) =>
        shape(item, list?.items ?? { type: "string" }, [...path, String(index)]),
      );
      const pairs = items.map((item) => (typeof item === "string" ? item.split(/=(.*)/s) : []));
      const isPairs =
        formsOf(object?.additionalProperties)[0]?.type === "string" && pairs.every((pair) => pair.length > 1);
      return !list && isPairs ? Object.fromEntries(pairs) : items;
    }
    if (list) return [shape(node, list.items, [...path, "0"])];
    if (isMap(node)) {
      const first = entriesOf(node)[0]?.key ?? "";
      if (form("string") && /\s/.test(first))
        throw mistake(offset, `the ": " in this line makes a key of what is before it`, QUOTE);
      const entries = entriesOf(node).map(({ key, value, offset: keyOffset }) => {
        const other = path.length === 0 && Object.hasOwn(spellings, key) ? spellings[key] : undefined;
        if (other && node.has(other))
          throw mistake(keyOffset, `${key} and ${other} are the same key`, "keep one of the two");
        const field = other && object?.properties?.[other] ? other : key;
        offsets.set([...path, field].join("."), keyOffset);
        const known = object?.properties?.[field];
        const shaped = shape(value, known ?? object?.additionalProperties, [...path, field]);
        // An empty variable is set, and an unknown key is a mistake even with no value.
        return [field, shaped === undefined && !known ? "" : shaped];
      });
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    }
    return isScalar(node) ? scalarFor(forms, node.value, node.source ?? "") : undefined;
  }

  const values = shape(document.contents, z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), []) ?? {};
  return {
    document,
    values,
    placeOf(field = "") {
      const parts = field.split(".");
      while (parts.length > 0 && offsets.get(parts.join(".")) === undefined) parts.pop();
      return parts.length > 0 && field !== "" ? at(offsets.get(parts.join("."))) : name;
    },
  };
}

/** `1.10` and `0644` stay as they were typed where text is wanted, and `"2"` is a number where only that is. */
function scalarFor(forms: Schema[], value: unknown, source: string): unknown {
  const takes = (...types: string[]): boolean => forms.some(({ type }) => types.includes(String(type)));
  if (typeof value !== "string") {
    const fits = typeof value === "number" ? takes("number", "integer") : takes("boolean");
    return !fits && takes("string") ? source : value;
  }
  // As on the command line. Beside a mode such as `deny`, `never` would read as the opposite of what null does.
  if (takes("null") && value === (forms.some((form) => form.enum) ? "off" : "never")) return null;
  if (takes("string")) return value;
  if (takes("number", "integer") && /^\s*\d*\.?\d+\s*$/.test(value)) return Number(value);
  if (takes("boolean") && /^(true|yes|on|false|no|off)$/i.test(value)) return /^(true|yes|on)$/i.test(value);
  return value;
}
