import type { IncomingMessage, ServerResponse } from "node:http";
import type { z } from "zod";
import { parseInput } from "../../contract/parse.ts";
import type { Core } from "../../core/core.ts";
import type { Admit } from "../http/credentials.ts";
import { sendText } from "../http/response.ts";

/** One request. */
export interface Exchange {
  core: Core;
  admit: Admit;
  request: IncomingMessage;
  response: ServerResponse;
  path: string;
  query: Record<string, string>;
  /** Fires when the client goes away. */
  signal: AbortSignal;
}

export function header({ request }: Pick<Exchange, "request">, name: string): string | undefined {
  return request.headersDistinct[name]?.[0];
}

export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  return parseInput(schema, input, { subject: "the request", hint: "correct that and try again" });
}

export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  sendText(response, status, "application/json", JSON.stringify(value));
}
