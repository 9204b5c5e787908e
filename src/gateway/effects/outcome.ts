// Sends a write, and says what became of it.
import type { Outcome, StoredResponse } from "../../contract/network/ledger.ts";
import { type Body, type Fields, type Response, valuesOf, without } from "../http/messages.ts";
import { printable, type Refusal, upstreamFailure } from "../refusals.ts";
import { isRecord, readContent } from "./content.ts";
import { gather } from "./gather.ts";
import { whyPushFailed } from "./git-push.ts";

/** Redirects that ask for the same request elsewhere. A 302 or a 303 follows a write that was done. */
const NOT_DONE = [301, 307, 308];
const TOKENS = ["access_token", "refresh_token", "id_token"];
const STREAM_PAUSE_MS = 100;

export interface Sending {
  outcome: Outcome;
  answer: Response | Refusal;
  /** For a response that has not come whole: whether the rest does. A client that gets half of one tries again. */
  completes?: Promise<boolean> | undefined;
}

const isStream = (headers: Fields) =>
  /event-stream|grpc|connect\+|ndjson/i.test(valuesOf(headers, "content-type").join());

const endsWell = (body: Body) =>
  new Promise<boolean>((resolve) => {
    if (body.stream.destroyed || body.stream.readableEnded) resolve(false);
    body.stream.once("end", () => resolve(body.trailers() !== undefined)).once("close", () => resolve(false));
  });

function resultOf(status: number): Outcome["result"] {
  if (status >= 500) return "unknown";
  return status >= 400 || NOT_DONE.includes(status) ? "failed" : "sent";
}

/** How long a body may pause before it is passed on unread. A stream's peer may be waiting for what has come so far. */
export function patienceFor(headers: Fields, patient: boolean): number {
  if (valuesOf(headers, "content-length").length > 0) return patient ? 30_000 : 2000;
  return patient && !isStream(headers) ? 10_000 : STREAM_PAUSE_MS;
}

/** `send` calls its argument just before the first byte leaves. */
export async function sendWrite(
  send: (onSend: () => void) => Promise<Response>,
  options: { isPush: boolean; patient: boolean; limit: number },
): Promise<Sending> {
  let result: Outcome["result"] = "unsent";
  let response: Response;
  try {
    response = await send(() => (result = "unknown"));
  } catch (error) {
    const refusal = upstreamFailure(error);
    return { outcome: { result, reason: refusal.message, response: null }, answer: refusal };
  }

  const { status, headers } = response;
  const { isPush, patient, limit } = options;
  const { bytes, end, trailers, body } = await gather(response.body, { limit, pauseMs: patienceFor(headers, patient) });
  const content = end === "whole" ? await readContent(headers, bytes) : undefined;
  const json = content?.json;
  const mayKeep = content && !(isRecord(json) && TOKENS.some((name) => name in json));
  const stored: StoredResponse = {
    status,
    headers: without(headers, "set-cookie"),
    body: mayKeep ? bytes.toString("base64") : null,
    trailers,
  };

  result = resultOf(status);
  let reason = result === "sent" ? null : `the upstream answered ${status}`;
  if (isPush && result === "sent") {
    const failure = content && whyPushFailed(content.bytes);
    if (failure) [result, reason] = ["failed", `the git server refused: ${printable(failure, 500)}`];
    else if (end === "broken") [result, reason] = ["unknown", "the git server's report broke off"];
  }
  // Clients leave a stream when they have read enough, so its start is taken for the answer.
  const isAnswered = end === "whole" || (end !== "broken" && isStream(headers));
  const completes = isAnswered || !body ? undefined : endsWell(body);
  return { outcome: { result, reason, response: stored }, answer: { ...response, body }, completes };
}
