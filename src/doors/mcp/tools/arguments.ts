import { z } from "zod";

export const machine = z.string().describe("The machine's name or id.");
export const path = z
  .string()
  .overwrite((given) => given.replace(/^~(?=\/|$)/, "."))
  .describe("Absolute, or relative to /root.");
export const cursor = z
  .union([z.int().min(0), z.string().regex(/^\d+(:\d+)?$/)])
  .default(0)
  .describe("Where an earlier result said to go on from.");
