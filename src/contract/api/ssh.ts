import { z } from "zod";
import type { Routes } from "./route.ts";
import { PageQuery, page, Time, text } from "./values.ts";

export const SshKey = z
  .object({
    id: z.string(),
    name: z.string(),
    publicKey: z.string().describe("Its type and its Base64, as in authorized_keys."),
    fingerprint: z.string().describe("As `ssh-keygen -l` prints it."),
    apiKeyId: z.string().nullable().describe("The `operate` key that added it. Revoking that key revokes this one."),
    createdAt: Time,
  })
  .meta({ id: "SshKey" });
export type SshKey = z.output<typeof SshKey>;

export const AddSshKey = z
  .strictObject({
    publicKey: text(16_384).describe("The line in a .pub file: Ed25519, ECDSA, or RSA of at least 2048 bits."),
    name: text(100)
      .regex(/^[^\p{Cc}]+$/u, "must be one line of text")
      .optional()
      .describe("By default, the key's comment."),
  })
  .meta({ id: "AddSshKey" });
export type AddSshKey = z.output<typeof AddSshKey>;

export const SshGateway = z
  .object({
    port: z.int(),
    hostKey: z.string().describe("Its type and its Base64, as in known_hosts. It never changes."),
    fingerprint: z.string(),
  })
  .meta({ id: "SshGateway" });
export type SshGateway = z.output<typeof SshGateway>;

export const sshRoutes = {
  getSshGateway: { method: "GET", path: "/v1/ssh", summary: "The SSH port and its host key", response: SshGateway },
  connectSsh: {
    method: "GET",
    path: "/v1/machines/{machine}/ssh",
    summary: "Speak SSH to one machine over this connection. The SSH user name is then the user's alone",
    upgrade: "ssh",
  },
  addSshKey: {
    method: "POST",
    path: "/v1/ssh-keys",
    summary: "Let a public key log in to the project's machines. One that the project already has is returned as it is",
    body: AddSshKey,
    response: SshKey,
    status: 201,
    rejoins: true,
  },
  listSshKeys: {
    method: "GET",
    path: "/v1/ssh-keys",
    summary: "List SSH keys",
    query: PageQuery,
    response: page(SshKey),
  },
  deleteSshKey: {
    method: "DELETE",
    path: "/v1/ssh-keys/{key}",
    summary: "Revoke an SSH key by its id, name or fingerprint, and end its connections",
  },
} as const satisfies Routes;
