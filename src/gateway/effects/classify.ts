// Tells reads from writes. A machine chooses every byte, so a known read must have both the path and the shape of one.
import { Kind, OperationTypeNode, parse } from "graphql/language";
import { asGitRequest, readingsOf } from "../../contract/network/paths.ts";
import { type Content, isRecord } from "./content.ts";
import { isPushPath } from "./git-push.ts";

export interface Head {
  host: string;
  /** The request's own, and then any that it asks to be taken for. */
  methods: string[];
  target: string;
}

/** A function means that the body decides: it says whether this one is a read. */
export type Class = "read" | "write" | ((content: Content) => boolean);

const SAFE_METHODS = ["GET", "HEAD", "OPTIONS"];
const MAX_GRAPHQL_TOKENS = 50_000;

const GRAPHQL = /\/(graphql|gql)(\.json|\/v\d+)?\/?$/;
const NPM_AUDIT = /\/-\/npm\/v1\/security\/(audits(\/quick)?|advisories\/bulk)$/;
const INFERENCE =
  /\/(chat\/completions|v1\/(completions|embeddings|moderations|messages\/count_tokens))$|\/models\/[^/]+:(generateContent|streamGenerateContent|countTokens|embedContent)$/;
/** Other APIs send mail under these paths. */
const MAYBE_INFERENCE = /\/v1\/(messages|responses)$/;
const MODEL_HOSTS = /^(api\.anthropic\.com|api\.openai\.com|[\w-]+\.openai\.azure\.com)$/;
const BEDROCK = { host: /^bedrock-runtime\.[\w-]+\.amazonaws\.com$/, path: /^\/model\/.+\/(invoke|converse)[a-z-]*$/ };
const TOKEN = /\/(token|access_token)\/?$/;
const GITHUB_TOKEN = /^(\/api\/v3)?(\/app\/installations\/\d+\/access_tokens|\/login\/oauth\/access_token)$/;

export const queryOf = (target: string): string => /\?(.*)/s.exec(target)?.[1] ?? "";

function onlyQueries(document: unknown): boolean {
  if (typeof document !== "string") return false;
  try {
    // Whichever operation `operationName` picks: servers differ on how they pick.
    return parse(document, { noLocation: true, maxTokens: MAX_GRAPHQL_TOKENS }).definitions.every(
      (each) =>
        each.kind === Kind.FRAGMENT_DEFINITION ||
        (each.kind === Kind.OPERATION_DEFINITION && each.operation === OperationTypeNode.QUERY),
    );
  } catch {
    // Some server may make sense of it.
    return false;
  }
}

function isGraphqlQuery(call: unknown): boolean {
  if (!isRecord(call) || (isRecord(call.extensions) && "persistedQuery" in call.extensions)) return false;
  const known = ["query", "variables", "operationName", "extensions"];
  return Object.keys(call).every((key) => known.includes(key)) && onlyQueries(call.query);
}

const isGraphqlRead = ({ json, bytes }: Content): boolean =>
  json ? [json].flat().every(isGraphqlQuery) : !bytes.includes("=") && onlyQueries(bytes.toString());

const isPrompt = ({ json }: Content): boolean =>
  isRecord(json) && typeof json.model === "string" && (Array.isArray(json.messages) || "input" in json);

const isTokenExchange = ({ json, form }: Content): boolean =>
  isRecord(json) ? "grant_type" in json : (form?.some(([name]) => name === "grant_type") ?? false);

export function classify({ host, methods, target }: Head): Class {
  const readings = readingsOf(target);
  const query = new URLSearchParams(queryOf(target));
  const at = (pattern: RegExp) => readings.every((path) => pattern.test(path));
  const service = (name: string) => readings.every((path) => asGitRequest(path)?.service === name);

  if (methods.every((method) => SAFE_METHODS.includes(method))) {
    const mayBeGraphql = readings.some((path) => GRAPHQL.test(path));
    return mayBeGraphql && !query.getAll("query").every(onlyQueries) ? "write" : "read";
  }
  if (methods.some((method) => method !== "POST")) return "write";
  if (service("/git-upload-pack") || at(NPM_AUDIT) || at(INFERENCE) || at(GITHUB_TOKEN)) return "read";
  if (BEDROCK.host.test(host) && at(BEDROCK.path)) return "read";
  if (at(MAYBE_INFERENCE)) return MODEL_HOSTS.test(host) ? "read" : isPrompt;
  if (at(GRAPHQL)) return query.has("query") ? "write" : isGraphqlRead;
  if (at(TOKEN)) return isTokenExchange;
  // Before a large push, git tries its credentials with an empty one.
  if (readings.every(isPushPath)) return ({ bytes }) => bytes.equals(Buffer.from("0000"));
  if (service("/info/lfs/objects/batch")) return ({ json }) => isRecord(json) && json.operation === "download";
  return "write";
}
