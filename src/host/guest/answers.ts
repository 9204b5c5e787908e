// What the host believes of a guest's messages. A guest's root can replace the agent, so each one is bounded.

import { z } from "zod";
import { FileEvent, FileInfo } from "../../contract/api/files.ts";
import { BerthError } from "../../contract/errors.ts";
import { ChangeManner } from "../../contract/guest/file-details.ts";
import { LIMITS } from "../../contract/limits.ts";

/** Text that ends up in messages, and so in terminals. */
const Prose = z.string().transform((text) => text.slice(0, 2048).replace(/[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd"));
const Path = z.string().max(2 * LIMITS.pathBytes);
const Port = z.int().min(1).max(65_535);
const Address = z.union([z.ipv4(), z.ipv6()]);
const ExitCode = z.int().min(0).max(255).nullable();
const Signal = z.int().min(1).max(64).nullable();
export const Count = z.int().min(0);

export const Nothing = z.null().transform(() => undefined);
export const Vitals = z.object({ oomKills: Count, diskFree: Count });
export const Opened = z.literal("opened");

export const ProcessMessage = z.discriminatedUnion("type", [
  z.object({ type: z.literal("started"), pid: Count.max(2 ** 22).optional() }),
  z
    .object({ type: z.literal("exit"), code: ExitCode, signal: Signal, timedOut: z.boolean(), at: z.int().optional() })
    .refine(({ code, signal }) => (code === null) !== (signal === null)),
  z.object({ type: z.literal("interrupted"), reason: Prose }),
]);
export const InputTaken = z.object({ open: z.boolean() });
export const CommandIds = z.array(z.string().regex(/^[\w-]{1,64}$/));

export const File = FileInfo.extend({
  path: Path,
  name: Path,
  size: Count,
  mode: Count.max(0o7777),
  uid: Count,
  gid: Count,
  modifiedAt: FileInfo.shape.modifiedAt.max(40),
  target: Path.nullable(),
});
export const Files = z.object({ items: z.array(File).max(LIMITS.pageItems), nextCursor: Path.nullable() });
export const Change = FileEvent.extend({ path: Path, how: ChangeManner.optional() });

export const Dialled = z.union([Opened, z.object({ refused: Prose })]);
export const Listening = z.union([
  z.object({ port: Port }),
  z.object({ path: z.string().regex(/^\/[\w./-]{1,107}$/) }),
]);
export const Arrival = z.object({ connection: Count, peer: z.object({ address: Address, port: Port }).optional() });
export const Ports = z.array(z.object({ address: Address, port: Port }));

export const Services = z.array(
  z.object({
    name: z.string().regex(/^[\w-]{1,64}$/),
    state: z.enum(["starting", "ready", "backoff"]),
    pid: Count.nullable(),
    restarts: Count,
    lastExit: z
      .object({ code: ExitCode, signal: Signal, error: Prose.nullable(), at: z.iso.datetime().max(40) })
      .nullable(),
  }),
);
export const LogPosition = z.object({ cursor: Count });

const Fault = z.object({
  // A guest may not pose as the server, with `unauthenticated`, or ask for a retry, with `unavailable`.
  code: z.enum([
    "invalid_argument",
    "permission_denied",
    "not_found",
    "file_not_found",
    "already_exists",
    "conflict",
    "in_use",
    "too_large",
    "invalid_archive",
    "unsupported",
    "guest_error",
    "disk_full",
  ]),
  message: Prose,
  hint: Prose,
  field: z
    .string()
    .regex(/^[\w.]{1,64}$/)
    .optional(),
});

export function misbehaved(what: string, cause?: unknown): BerthError {
  return new BerthError("guest_error", `the machine's agent sent ${what}`, { hint: "Restart the machine.", cause });
}

/** Every call is closed like this after its answer, so it is made only once. */
const NO_ANSWER = misbehaved("no answer");

/** The error for a call that the agent closed. */
export function faultToError(fault: unknown): BerthError {
  if (fault === null) return NO_ANSWER;
  const { data } = Fault.safeParse(fault);
  return data ? new BerthError(data.code, data.message, data) : misbehaved("a malformed error");
}
