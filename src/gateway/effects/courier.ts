// Sends a write on a connection of its own. A kept connection that the upstream had just closed would leave the outcome
// unknown, and the client's connection may end before the answer comes.
import { LEDGER_LIMITS, type Outcome, type StoredRequest } from "../../contract/network/ledger.ts";
import { type Addressed, addressRequest } from "../http/addressing.ts";
import { forward } from "../http/forward.ts";
import type { Request } from "../http/messages.ts";
import { openUpstream } from "../http/upstream.ts";
import type { Machine } from "../machine.ts";
import { Refusal } from "../refusals.ts";
import { bodyOf } from "./gather.ts";
import { isPushPath } from "./git-push.ts";
import { treatmentFor, writesDenied } from "./guard.ts";
import { type Sending, sendWrite } from "./outcome.ts";

/** How long an upstream has to answer a write for which no client waits. */
export const UNATTENDED_MS = 120_000;

type Errand = Pick<StoredRequest, "tlsName" | "version" | "secrets"> & { addressed: Addressed; request: Request };

/** The connection lasts until `over` aborts. */
export function carry(machine: Machine, errand: Errand, over: AbortSignal): Promise<Sending> {
  const { addressed, request, tlsName, version } = errand;
  const upstream = openUpstream(machine, { ...addressed, tlsName: tlsName ?? undefined, version });
  over.addEventListener("abort", () => upstream.close());

  function check(given: string[]): void {
    if (treatmentFor(machine, addressed, request)?.mode === "deny") throw writesDenied(machine, addressed);
    const missing = errand.secrets.find((name) => !given.includes(name));
    if (missing) throw new Refusal(403, `the machine may no longer use the secret ${missing} there`, "grant it again");
  }
  const send = (onSend: () => void) =>
    forward(machine, addressed, request, {
      upstream,
      over,
      isTls: tlsName !== null,
      onSend(given) {
        check(given);
        onSend();
      },
    });
  const isPush = isPushPath(addressed.request.target.replace(/\?.*/s, ""));
  return machine.writes.finish(sendWrite(send, { isPush, patient: true, limit: LEDGER_LIMITS.responseBytes }));
}

/** Sends a request that was held, under the policy that `machine` has now. */
export async function deliver(machine: Machine, stored: StoredRequest, timeoutMs: number): Promise<Outcome> {
  const { host, port, tlsName, method, target, authority, headers, trailers } = stored;
  const bytes = Buffer.from(stored.body, "base64");
  const body = bytes.length > 0 ? bodyOf(bytes, trailers) : undefined;
  const request = { method, target, authorities: [authority], headers, body };
  const addressed = addressRequest(request, { host, port, serverName: tlsName ?? undefined });
  if (addressed instanceof Refusal) return { result: "unsent", reason: addressed.message, response: null };

  const over = new AbortController();
  using _deadline = setTimeout(() => over.abort(), timeoutMs);
  try {
    const { outcome, answer } = await carry(machine, { ...stored, addressed, request }, over.signal);
    const isDenial = answer instanceof Refusal && answer.status === 403;
    return isDenial ? { ...outcome, reason: `${answer.message} (${answer.hint})`.slice(0, 2000) } : outcome;
  } finally {
    over.abort();
  }
}
