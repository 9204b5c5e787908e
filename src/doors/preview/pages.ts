import type { ServerResponse } from "node:http";
import { toProblem } from "../../contract/problem.ts";
import { sendText } from "../http/response.ts";

/** Plain text, which people and programs can both read, and in which nothing can run. */
export function sendPage(response: ServerResponse, error: unknown): void {
  const { status, code, detail, hint } = toProblem(error);
  // Tells Berth's own answers from the app's.
  response.setHeader("berth-error", code);
  if (status === 401) response.setHeader("www-authenticate", "Bearer");
  if (status === 429 || status === 503) response.setHeader("retry-after", "1");
  sendText(response, status, "text/plain; charset=utf-8", `berth: ${detail}\nhint: ${hint}\n`);
}
