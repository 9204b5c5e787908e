import { z } from "zod";
import type { Routes } from "./route.ts";
import { Time } from "./values.ts";

export const CONSOLE_PATH = "/console/";

export const NewConsoleLink = z
  .strictObject({
    page: z
      .string()
      .max(500)
      .regex(/^\/?([\w-]+(\/[\w-]+)*\/?)?$/, "must be a page of the console, such as machines/dev/terminal")
      .optional()
      .describe("Where it opens, such as `machines/dev/terminal`."),
  })
  .meta({ id: "NewConsoleLink" });
export type NewConsoleLink = z.output<typeof NewConsoleLink>;

export const ConsoleLink = z
  .object({
    url: z.string().describe("At the server's own listener. From elsewhere, put your address for it before `path`."),
    path: z.string().describe("With the code in its fragment."),
    expiresAt: Time,
  })
  .meta({ id: "ConsoleLink" });
export type ConsoleLink = z.output<typeof ConsoleLink>;

export const consoleRoutes = {
  createConsoleLink: {
    method: "POST",
    path: "/v1/console/links",
    summary: "Make a link that signs one browser in to the console, with this key's rights",
    body: NewConsoleLink,
    response: ConsoleLink,
    status: 201,
  },
} as const satisfies Routes;
