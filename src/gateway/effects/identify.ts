// What makes two writes the same write.
import { createHash } from "node:crypto";
import type { Write, WriteKind } from "../../contract/network/ledger.ts";
import type { Treatment } from "../../contract/network/writes.ts";
import { type Fields, valuesOf } from "../http/messages.ts";
import { printable } from "../refusals.ts";
import { type Head, queryOf } from "./classify.ts";
import { type Content, canonicalJson, formFields } from "./content.ts";
import type { Push } from "./git-push.ts";

export interface ReadRequest extends Head {
  port: number;
  headers: Fields;
  content: Content;
  whole: boolean;
  push: Push | undefined;
  /** The names of the secrets that it uses. Two accounts do not make each other's writes. */
  secrets: string[];
}

/** Headers that say what is done, or to whom. The rest (dates, signatures, traces) differ between honest repeats. */
const MEANINGFUL = [
  "content-range",
  "destination",
  "soapaction",
  "stripe-account",
  "x-amz-copy-source",
  "x-amz-target",
];

function digestOf(facts: unknown, body: string | Buffer = ""): string {
  return createHash("sha256").update(canonicalJson(facts)).update("\n").update(body).digest("hex");
}

const unlessEmpty = (values: string[]) => (values.some((value) => value !== "") ? values : undefined);

function inJson(json: unknown, name: string): unknown {
  const child = (parent: unknown, key: string): unknown =>
    typeof parent === "object" && parent !== null && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;
  const value = child(json, name) ?? name.split(".").reduce(child, json);
  return value === "" ? undefined : (value ?? undefined);
}

/** A field is `header:NAME`, or else is looked for in the JSON body, the form and the query. */
function fieldOf({ headers, content, target }: ReadRequest, name: string): unknown {
  if (name.startsWith("header:")) return unlessEmpty(valuesOf(headers, name.slice(7).toLowerCase()));
  const among = (fields: Iterable<[string, string]> = []) =>
    unlessEmpty([...fields].filter(([each]) => each === name).map(([, value]) => value));
  return inJson(content.json, name) ?? among(content.form) ?? among(new URLSearchParams(queryOf(target)));
}

function kindOf({ methods, push }: ReadRequest, { idempotent }: Treatment): WriteKind {
  if (push) return "push";
  if (idempotent || methods.every((method) => method === "PUT" || method === "DELETE")) return "set";
  return methods.some((method) => ["PUT", "DELETE", "PATCH"].includes(method)) ? "change" : "add";
}

export function identify(request: ReadRequest, treatment: Treatment & Pick<Write, "mode">): Write {
  const { host, port, methods, target, headers, content, whole, push, secrets } = request;
  const [origin, path, query] = [`${host}:${port}`, target.replace(/\?.*/s, ""), queryOf(target)];
  const url = digestOf([origin, path, formFields(query) ?? query]);
  const route = [methods, origin, path, secrets.toSorted(), MEANINGFUL.map((name) => valuesOf(headers, name))];

  const identity = treatment.identity.toSorted().map((name) => [name, fieldOf(request, name)]);
  // With a field missing, what is left could be the same for writes that are not.
  const hasIdentity = identity.length > 0 && identity.every(([, value]) => value !== undefined);
  const given = unlessEmpty(valuesOf(headers, "idempotency-key"));
  const givenKey = given ? digestOf([route, "key", given]) : null;
  const key = hasIdentity ? digestOf([route, "identity", identity]) : givenKey;
  return {
    mode: treatment.mode,
    method: printable(methods.at(-1) ?? "", 32),
    origin,
    path: printable(path, 1000),
    kind: kindOf(request, treatment),
    url,
    // Two packs of the same objects need not be the same bytes.
    print: push ? digestOf([route, push.updates]) : digestOf([route, url, whole], content.canonical),
    whole,
    matchedBy: hasIdentity ? "identity" : givenKey ? "key" : "content",
    key,
    honouredKey: treatment.honoursKey ? givenKey : null,
    slot: push ? digestOf([route, push.updates.map(({ from, ref }) => [from, ref])]) : null,
    window: treatment.window,
  };
}
