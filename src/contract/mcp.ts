// How a person sets up the MCP door: the query of its URL, or the flags of `berth mcp`. The model sets none of it.
import { z } from "zod";
import { Count } from "./api/values.ts";

export const MCP_PATH = "/mcp";

/** What the tools cannot do unless they are told that they can. */
export const MCP_POWERS = ["network", "secrets", "effects"] as const;
export type McpPower = (typeof MCP_POWERS)[number];

const list = <Item extends z.ZodType>(item: Item) => z.preprocess((value) => [value].flat(), z.array(item)).optional();

export const McpSettings = z.strictObject({
  can: z.preprocess((value) => [value].flat().join().split(","), z.array(z.enum(MCP_POWERS))).optional(),
  /** Characters in one result. */
  budget: Count.min(1000).max(200_000).default(8000),
  /** Tells apart clients that share a key. */
  session: z.string().min(1).max(200).optional(),
  // For the machines that the model creates.
  env: z.string().optional(),
  image: z.string().optional(),
  isolation: z.string().optional(),
  ttl: z.string().optional(),
  writes: z.string().optional(),
  allow: list(z.string()),
  secret: list(z.string()),
});
export type McpSettings = z.output<typeof McpSettings>;
