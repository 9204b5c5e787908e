// What the Python SDK sends: the table of routes, and the types of keyword arguments.
import { routeGroups } from "../../src/contract/api/index.ts";
import type { Route } from "../../src/contract/api/route.ts";
import {
  choicesOf,
  components,
  docstring,
  exported,
  operations,
  pascal,
  plainType,
  referenceOf,
  resolvedChoicesOf,
  type Schema,
  singular,
  snake,
  union,
  valuesOf,
} from "./schema.ts";

/** Each set of keyword arguments: its operation, and the fields that the method takes some other way. */
const KEYWORDS: Record<string, string> = {
  MachineSettings: "createMachine name ifMissing",
  MachineChanges: "updateMachine",
  CommandSettings: "exec argv shell stdin encoding maxOutput wait",
  StartSettings: "startCommand argv shell",
  AgentSettings: "startAgent agent prompt",
  EvalSettings: "evaluate bash ts files",
  ServiceSettings: "addService name argv shell",
  ForkSettings: "forkMachine",
  RebuildSettings: "rebuildMachine",
  NetworkChanges: "changeNetwork",
  PullImageSettings: "pullImage reference",
  PageSettings: "useBrowser action offset",
  KeySettings: "createKey",
  PriceChanges: "setPrices",
  QuotaChanges: "setQuota",
  TimelineFilter: "streamEvents follow",
  UsageFilter: "getUsage by cursor limit",
  EffectFilter: "listEffects cursor limit machine",
};

/** By a field's name: what the SDK takes beyond what the wire does. */
const TYPES: Record<string, string> = {
  cwd: "StrPath",
  keep: "Sequence[StrPath]",
  argv: "Sequence[StrPath]",
  since: "Moment",
  until: "Moment",
  kind: "str | Sequence[str]",
  label: "LabelFilter",
  files: "Sequence[StrPath | RecipeFile]",
  from: "SnapshotReference",
};
const NAMES: Record<string, string> = {
  writeRules: "WriteRuleSettings",
  tty: "TerminalSize",
  terminal: "TerminalSize",
};
const SIZES = /^(memory|disk|stored|max[A-Z]\w+)$/;

const routes: Record<string, Route> = Object.assign({}, ...Object.values(routeGroups));

/** A query string holds only text, so the document calls a flag a string. */
const isFlag = (id: string, field: string): boolean => routes[id]?.query?.shape[field]?.safeParse("true").data === true;

export function keywords(): string {
  const classes = new Map<string, string>();

  function classFor(schema: Schema, name: string, omitted: string[] = [], id = ""): string {
    if (classes.has(name)) return name;
    const lines = Object.entries(schema.properties ?? {}).flatMap(([field, value]) => {
      if (omitted.includes(field)) return [];
      const type = isFlag(id, field) ? "bool" : (TYPES[field] ?? typeOf(value, field, name));
      const full = schema.required?.includes(field)
        ? `Required[${type}]`
        : union([...type.split(/ \| (?=None$)/), "None"]);
      return [`    ${field === "label" ? "labels" : snake(field)}: ${full}`, ...docstring(value.description)];
    });
    classes.set(name, [`class ${name}(TypedDict, total=False):`, ...lines].join("\n"));
    return name;
  }

  function typeOf(schema: Schema, field: string, owner: string): string {
    const types = choicesOf(schema).map((choice) => {
      const reference = referenceOf(choice);
      if (reference) return classFor(components[reference] ?? {}, reference);
      if (choice.properties) return classFor(choice, NAMES[field] ?? owner + pascal(singular(field)));
      if (choice.type === "array") return `Sequence[${typeOf(choice.items ?? {}, field, owner)}]`;
      if (choice.type === "object") return `Mapping[str, ${typeOf(valuesOf(choice), field, owner)}]`;
      return plainType(choice);
    });
    return union(types).replace(/^str \| float/, SIZES.test(field) ? "Size" : "Duration");
  }

  for (const [name, entry] of Object.entries(KEYWORDS)) {
    const [id = "", ...omitted] = entry.split(" ");
    const operation = operations.find((each) => each.id === id);
    if (!operation) throw new Error(`KEYWORDS.${name} in ${import.meta.filename} names ${id}, which is no route`);
    classFor(resolvedChoicesOf(operation.body ?? operation.query)[0] ?? {}, name, omitted, id);
  }
  classFor(components.Recipe ?? {}, "Recipe");
  const writeRule = components.ChangeNetwork?.properties?.writeRules?.items ?? {};
  classFor(writeRule, "WriteSettings", ["rule"]);

  const head = `from collections.abc import Mapping, Sequence
from typing import Literal

from typing_extensions import Required, TypedDict

from berth._values import Duration, LabelFilter, Moment, RecipeFile, Size, SnapshotReference, StrPath

${exported(classes.keys())}`;
  return [head, ...classes.values()].join("\n\n\n");
}

/** A `Shape` of berth/_wire/encoding.py. */
function shapeOf(schemas: Schema[]): string {
  const choices = schemas
    .flatMap(resolvedChoicesOf)
    .flatMap((choice) => (choice.items ? resolvedChoicesOf(choice.items) : choice));
  if (choices.some((choice) => choice.type === undefined)) return '"json"';
  const fields = new Map<string, Schema[]>();
  for (const choice of choices.filter(({ type }) => type === "object")) {
    for (const [field, value] of Object.entries(choice.properties ?? { "*": valuesOf(choice) })) {
      fields.set(field, [...(fields.get(field) ?? []), value]);
    }
  }
  if (fields.size === 0) return "None";
  const entries = [...fields].map(([field, values]) => {
    const isNullable = field !== "*" && values.flatMap(resolvedChoicesOf).some(({ type }) => type === "null");
    return `"${field}${isNullable ? "?" : ""}": ${shapeOf(values)}`;
  });
  return `{${entries.join(", ")}}`;
}

export function routeTable(): string {
  const rows = operations.map(({ id, method, path, query, body, mediaType }) => {
    const names = Object.keys(query.properties ?? {});
    const parts = [
      `"${method}", "${path}"`,
      ...(names.length > 0 ? [`query=${JSON.stringify(names)}`] : []),
      ...(body ? [`body=${shapeOf([body])}`] : []),
      ...(mediaType ? [`media_type="${mediaType}"`] : []),
    ];
    return `${id} = Route(${parts.join(", ")})`;
  });
  return ["from berth._wire.encoding import Route\n", ...rows].join("\n");
}
