import type { z } from "zod";
import type { McpPower, McpSettings } from "../../contract/mcp.ts";
import { parseInput } from "../../contract/parse.ts";
import type { Caller } from "../../core/access/caller.ts";
import type { Core } from "../../core/core.ts";
import type { Involvement } from "../../core/news/news.ts";

export interface Context {
  core: Core;
  caller: Caller;
  settings: McpSettings;
  involved: Involvement;
  signal: AbortSignal;
}

export interface Picture {
  mimeType: string;
  bytes: Uint8Array;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  name: string;
  description: string;
  input: Input;
  /** Without this, it is not listed. */
  needs?: McpPower;
  readOnly?: true;
  run(input: z.output<Input>, context: Context): Promise<string | Picture>;
}

export function tool<Input extends z.ZodObject>(definition: Tool<Input>): Tool {
  return definition;
}

/** Tools take little and say it simply. The API's own schema then holds it to the API's rules. */
export function checked<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  return parseInput(schema, input, { subject: "the arguments", hint: "see this tool's description" });
}
