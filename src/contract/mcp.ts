// How a person sets up the MCP door: the query of its URL, or the flags of `berth mcp`. The model sets none of it.
import { z } from "zod";
import { CreateMachine } from "./api/machines.ts";
import { Count } from "./api/values.ts";

export const MCP_PATH = "/mcp";

/** What the tools cannot do unless they are told that they can. */
export const MCP_POWERS = ["network", "secrets", "effects"] as const;
export type McpPower = (typeof MCP_POWERS)[number];

const list = <List extends z.ZodType>(schema: List) => z.preprocess((value) => [value].flat(), schema).optional();
/** A query has no null, so it takes the word that the command line has for one. */
const liftedBy = <Setting extends z.ZodType>(word: string, schema: Setting) =>
  z.preprocess((value) => (value === word ? null : value), schema).optional();
const { environment, image, isolation, ttl, writes, allow, deny, secrets } = CreateMachine.shape;

export const McpSettings = z.strictObject({
  can: z.preprocess((value) => [value].flat().join().split(","), z.array(z.enum(MCP_POWERS))).optional(),
  /** Characters in one result. */
  budget: Count.min(1000).max(200_000).default(8000),
  /** Tells apart clients that share a key. */
  session: z.string().min(1).max(200).optional(),
  // For the machines that the model creates. A mistake is refused at once, since the model could not correct it.
  env: environment,
  image,
  isolation,
  ttl: liftedBy("never", ttl),
  writes: liftedBy("off", writes),
  allow: list(allow.unwrap()),
  deny: list(deny.unwrap()),
  secret: list(secrets.unwrap()),
});
export type McpSettings = z.output<typeof McpSettings>;
