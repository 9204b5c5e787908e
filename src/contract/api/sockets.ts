import { z } from "zod";
import type { Routes } from "./route.ts";
import { Time } from "./values.ts";

export const CreateSocketTicket = z
  .strictObject({
    path: z
      .string()
      .regex(/^\/v1\/[\w./%~-]{1,500}$/, "must be the path of a WebSocket route, with no query")
      .describe("The one path that it opens, exactly as the client will send it."),
  })
  .meta({ id: "CreateSocketTicket" });

export const SocketTicket = z
  .object({
    ticket: z.string().describe("Send it as the `ticket` parameter. It works once, with the rights of this key."),
    url: z.string().describe("The path and the ticket, at the address that the server listens on."),
    expiresAt: Time,
  })
  .meta({ id: "SocketTicket" });
export type SocketTicket = z.output<typeof SocketTicket>;

/** Every WebSocket route takes this. */
export const SocketQuery = z.strictObject({
  ticket: z.string().max(100).optional().describe("For a client that cannot send an Authorization header."),
});

export const socketRoutes = {
  createSocketTicket: {
    method: "POST",
    path: "/v1/socket-tickets",
    summary: "Get a ticket that opens one WebSocket, once, within a minute",
    body: CreateSocketTicket,
    response: SocketTicket,
    status: 201,
  },
} as const satisfies Routes;
