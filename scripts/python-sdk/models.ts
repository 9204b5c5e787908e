// A class for each object that the API answers with.
import {
  choicesOf,
  components,
  docstring,
  exported,
  operations,
  pascal,
  plainType,
  referenceOf,
  type Schema,
  singular,
  snake,
  union,
  valuesOf,
} from "./schema.ts";

/** The TypeScript SDK's names, where they are not the document's or the document has none. */
const NAMES: Record<string, string> = {
  Machine: "MachineInfo",
  MachineUsage: "MachineStats",
  Command: "CommandInfo",
  Task: "TaskInfo",
  TaskDecision: "Decision",
  Desktop: "DesktopInfo",
  CreateKeyAnswer: "CreatedKey",
  SetWebhookAnswer: "CreatedWebhook",
  ListEventsAnswer: "TimelinePage",
  ListCheckpointsItem: "CheckpointInfo",
  BuildEventStep: "BuildStep",
  BuildEventOutput: "BuildOutput",
  BuildEventBuiltStep: "BuiltStep",
  ImageEventProgress: "ImageProgress",
};

/** Answers that the SDK takes apart, or gives a class of its own. */
const BY_HAND = new Set(
  `createMachine exec startCommand getCommandResult readCommandOutput writeCommandInput startAgent forkMachine
  rollbackMachine recoverMachine keepMachine rebuildMachine getCheckpoint claimOnce readClipboard createSocketTicket`.split(
    /\s+/,
  ),
);

/** What travels as base64. */
const TYPES: Record<string, string> = { "EvalResult.files": "dict[str, str | bytes]", "ServiceOutput.data": "bytes" };

/** Kept out of `repr`, and so out of logs. */
const HIDDEN: Record<string, string> = { CreatedKey: "key", CreatedWebhook: "secret" };

const fieldsOf = (schema: Schema): string[] =>
  Object.entries(schema.properties ?? {}).map((field) => JSON.stringify(field));

/** The document spells out a named object wherever it is extended or made nullable. This finds the name again. */
function largestPartOf(schema: Schema): [name: string, size: number] | undefined {
  const own = new Set(fieldsOf(schema));
  return Object.entries(components)
    .map(([name, part]) => ({ name, fields: part === schema ? [] : fieldsOf(part) }))
    .filter(({ fields }) => fields.length >= 4 && fields.every((field) => own.has(field)))
    .map(({ name, fields }): [string, number] => [name, fields.length])
    .sort((a, b) => b[1] - a[1])[0];
}

export function models(): string {
  const classes = new Map<string, string>();

  function classFor(schema: Schema, suggested: string): string {
    const name = NAMES[suggested] ?? suggested;
    if (classes.has(name)) return name;
    const [part, size] = largestPartOf(schema) ?? [];
    const isNamed = components[suggested] === schema;
    const isSame = size === fieldsOf(schema).length;
    const inherited = part === undefined || (isNamed && isSame) ? undefined : components[part];
    const base = inherited && part ? classFor(inherited, part) : "Model";
    if (inherited && isSame) return base;
    const lines = Object.entries(schema.properties ?? {}).flatMap(([field, value]) => {
      if (inherited?.properties?.[field]) return [];
      const types = [TYPES[`${name}.${field}`] ?? typeOf(value, suggested + pascal(field), field)];
      if (!schema.required?.includes(field) && !types[0]?.endsWith("None")) types.push("None");
      return [`    ${snake(field)}: ${union(types)}`, ...docstring(value.description)];
    });
    if (HIDDEN[name]) lines.push(`    _hidden = ("${HIDDEN[name]}",)`);
    classes.set(name, [`class ${name}(${base}):`, ...docstring(schema.description), ...lines].join("\n"));
    return name;
  }

  function typeOf(schema: Schema, suggested: string, field = ""): string {
    const choices = choicesOf(schema);
    return union(
      choices.map((choice) => {
        const reference = referenceOf(choice);
        if (reference) return typeOf(components[reference] ?? {}, reference);
        const tag = choices.length > 1 ? choice.properties?.type?.enum : undefined;
        if (choice.properties) return classFor(choice, suggested + (tag?.length === 1 ? pascal(String(tag[0])) : ""));
        if (choice.type === "array")
          return `list[${typeOf(choice.items ?? {}, field ? singular(suggested) : suggested)}]`;
        if (choice.type === "object") return `dict[str, ${typeOf(valuesOf(choice), singular(suggested))}]`;
        return choice.format === "date-time" ? "datetime" : plainType(choice);
      }),
    );
  }

  for (const { id, answer } of operations) {
    if (!answer || BY_HAND.has(id)) continue;
    const isPage = Object.keys(answer.properties ?? {}).join() === "items,nextCursor";
    if (isPage) typeOf(answer.properties?.items ?? {}, `${pascal(id)}Item`);
    else typeOf(answer, `${pascal(id)}Answer`);
  }

  const head = `from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from berth._wire.model import Model

${exported(classes.keys())}`;
  return [head, ...classes.values()].join("\n\n\n");
}
