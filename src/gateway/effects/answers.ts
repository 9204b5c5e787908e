// What a machine is told of a write that it did not itself get to send.
import type { StoredResponse } from "../../contract/network/ledger.ts";
import { type Fields, type Response, without } from "../http/messages.ts";
import { plainResponse } from "../http/plain-response.ts";
import { printable } from "../refusals.ts";
import { bodyOf } from "./gather.ts";
import { type Push, refusePush } from "./git-push.ts";

const OURS = ["berth-effect", "berth-effect-id", "berth-effect-body"];

/** An upstream cannot pass its own headers off as these. */
export function labelled(response: Response, state: string, effectId: string | undefined): Response {
  const id: Fields = effectId ? [["Berth-Effect-Id", effectId]] : [];
  return { ...response, headers: [...without(response.headers, ...OURS), ["Berth-Effect", state], ...id] };
}

export function recordedResponse(stored: StoredResponse, state: string, effectId: string): Response {
  const { status, headers, trailers } = stored;
  if (stored.body === null) {
    const rest = without(headers, "content-length", "content-encoding", "content-type", "trailer");
    const response = labelled({ status, headers: rest, body: undefined }, state, effectId);
    response.headers.push(["Berth-Effect-Body", "omitted"], ["Content-Length", "0"]);
    return response;
  }
  const bytes = Buffer.from(stored.body, "base64");
  const body = bytes.length > 0 || trailers.length > 0 ? bodyOf(bytes, trailers) : undefined;
  return labelled({ status, headers, body }, state, effectId);
}

export interface Verdict {
  status: number;
  state?: string | undefined;
  effectId?: string | undefined;
  reason: string;
  hint: string;
}

/** Never a success. `what` is the request, as `describe` gives it. */
export function plainAnswer(verdict: Verdict, what: string, push: Push | undefined): Response {
  const { status, state = "refused", effectId } = verdict;
  const reason = printable(`${state}${effectId ? ` (effect ${effectId})` : ""}: ${verdict.reason}`, 1500);
  const hint = printable(verdict.hint, 1500);
  const report = push && refusePush(push, `${reason}; ${hint}`);
  const response: Response = report
    ? { status: 200, headers: [["Content-Type", "application/x-git-receive-pack-result"]], body: bodyOf(report) }
    : plainResponse({ status, reason, hint }, `${reason}\nrequest: ${what}\nhint: ${hint}\n`);
  return labelled(response, state, effectId);
}
