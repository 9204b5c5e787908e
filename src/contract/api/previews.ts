import { z } from "zod";
import type { Routes } from "./route.ts";
import { duration, page, Time } from "./values.ts";

/** Carries an API key to a preview, and leaves Authorization to the app. */
export const PREVIEW_KEY_HEADER = "Berth-Api-Key";

/** What a connection to a port is upgraded to: the port's own bytes, with half-close. The 1 is its version. */
export const TUNNEL_PROTOCOL = "berth-tcp/1";

export const CreatePreviewLink = z
  .strictObject({
    expires: duration(1, 365 * 86_400)
      .optional()
      .describe("Make a share link that lasts this long."),
    public: z.boolean().optional().describe("Let anybody in at the plain address, until it is revoked."),
  })
  .meta({ id: "CreatePreviewLink" });
export type CreatePreviewLink = z.output<typeof CreatePreviewLink>;

export const PreviewAccess = z.enum(["private", "shared", "public"]);
export type PreviewAccess = z.output<typeof PreviewAccess>;

export const PreviewLink = z
  .object({
    url: z.string().describe("Unless it is public, it holds a secret that is shown only this once."),
    port: z.int(),
    access: PreviewAccess,
    expiresAt: Time.nullable(),
  })
  .meta({ id: "PreviewLink" });
export type PreviewLink = z.output<typeof PreviewLink>;

export const Preview = z
  .object({
    port: z.int(),
    url: z.string().describe("The plain address, which holds no secret."),
    public: z.boolean(),
    privateLinks: z.int(),
    shareLinks: z.int(),
  })
  .meta({ id: "Preview" });
export type Preview = z.output<typeof Preview>;

export const ListeningPort = z.object({ address: z.string(), port: z.int() }).meta({ id: "ListeningPort" });
export type ListeningPort = z.output<typeof ListeningPort>;

const MACHINE = "/v1/machines/{machine}";

export const previewRoutes = {
  createPreviewLink: {
    method: "POST",
    path: `${MACHINE}/previews/{port}`,
    summary: "Make a link to a port: private, shared or public. This does not wake the machine",
    body: CreatePreviewLink,
    response: PreviewLink,
    status: 201,
  },
  listPreviews: {
    method: "GET",
    path: `${MACHINE}/previews`,
    summary: "List all the ports that are public or have links",
    response: page(Preview),
  },
  revokePreview: {
    method: "DELETE",
    path: `${MACHINE}/previews/{port}`,
    summary: "End a port's links and its public switch, with the connections that they let in",
  },
  listPorts: {
    method: "GET",
    path: `${MACHINE}/ports`,
    summary: "List all the TCP ports on which something listens",
    response: page(ListeningPort),
  },
  connectToPort: {
    method: "GET",
    path: `${MACHINE}/ports/{port}`,
    summary: "Turn this connection into a TCP connection to a port, with half-close",
    upgrade: TUNNEL_PROTOCOL,
  },
} as const satisfies Routes;
