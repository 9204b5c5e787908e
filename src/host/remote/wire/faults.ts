// Errors on the wire.
import { z } from "zod";
import { BerthError, ERROR_STATUS, type ErrorCode } from "../../../contract/errors.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import { ConnectionRefusedError } from "../../interface/guest.ts";

/** A failed build's message holds the end of its output. */
const MAX_TEXT = 64 * 1024;
const Text = z.string().max(MAX_TEXT);
const Word = z.string().max(256);

export const Fault = z.object({
  name: Word,
  message: Text,
  /** A BerthError's, or a system call's. */
  code: Word.optional(),
  /** Only a BerthError has one. */
  hint: Text.optional(),
  field: Text.optional(),
});
export type Fault = z.output<typeof Fault>;

export function faultOf(error: unknown, maxText = MAX_TEXT): Fault {
  const message = messageOf(error).slice(0, maxText);
  if (!(error instanceof Error)) return { name: "Error", message };
  const code = "code" in error && typeof error.code === "string" ? error.code : undefined;
  if (!(error instanceof BerthError)) return { name: error.name, message, code };
  return { name: error.name, message, code, hint: error.hint.slice(0, maxText), field: error.field?.slice(0, maxText) };
}

const isCode = (code: string | undefined): code is ErrorCode => code !== undefined && Object.hasOwn(ERROR_STATUS, code);

export function errorOf({ name, message, code, hint, field }: Fault): Error {
  if (name === "ConnectionRefusedError") return new ConnectionRefusedError(message);
  if (hint === undefined) return Object.assign(new Error(message), { name }, code === undefined ? {} : { code });
  // A newer host may know codes that this server does not.
  return new BerthError(isCode(code) ? code : "internal", message, { hint, field });
}
