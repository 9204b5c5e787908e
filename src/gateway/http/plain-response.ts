import { bodyOf } from "../effects/gather.ts";
import type { Fields, Response } from "./messages.ts";

/** The gateway's own words, in every place where some client shows them. */
export function plainResponse(
  { status, reason, hint }: { status: number; reason: string; hint: string },
  text: string,
  typeParameter = "charset=utf-8",
): Response {
  const headers: Fields = [
    ["Content-Type", `text/plain; ${typeParameter}`],
    ["Content-Length", String(Buffer.byteLength(text))],
    ["Cache-Control", "no-store"],
    ["X-Content-Type-Options", "nosniff"],
    ["Berth-Reason", reason],
    ["Berth-Hint", hint],
    // npm prints this header, and no body.
    ["Npm-Notice", `${reason}: ${hint}`],
  ];
  // apt prints the status line, and no body.
  return { status, statusText: `${reason} (${hint})`, headers, body: bodyOf(Buffer.from(text)) };
}
