// Reads a request as far as it takes to know whether it is a write for the ledger, and which one.
import { LEDGER_LIMITS, type Preview, type StoredRequest, type Write } from "../../contract/network/ledger.ts";
import type { Addressed } from "../http/addressing.ts";
import { judge } from "../http/forward.ts";
import type { Request } from "../http/messages.ts";
import type { Machine } from "../machine.ts";
import { Refusal, tooMany } from "../refusals.ts";
import { needlesFor } from "../secrets/masker.ts";
import { swapPlaceholders } from "../secrets/swap.ts";
import { classify } from "./classify.ts";
import { readContent } from "./content.ts";
import { gather } from "./gather.ts";
import { isPushPath, type Push, parsePush } from "./git-push.ts";
import { headOf, treatmentFor, writesDenied } from "./guard.ts";
import { identify } from "./identify.ts";
import { patienceFor } from "./outcome.ts";
import { previewOf } from "./preview.ts";

export interface Arrival extends Pick<StoredRequest, "tlsName" | "version"> {
  machine: Machine;
  addressed: Addressed;
  request: Request;
  /** Aborts when the request is over, answered or not. */
  over: AbortSignal;
}

export interface Intake {
  write: Write;
  preview: Preview;
  /** Null if it is only passed on, or cannot be held. */
  stored: StoredRequest | null;
  push: Push | undefined;
  waitSeconds: number;
}

async function readBody({ machine, request, over }: Arrival, patient: boolean) {
  let taken = 0;
  let isFull = false;
  over.throwIfAborted();
  over.addEventListener("abort", () => (machine.writes.bufferedBytes -= taken));
  const gathered = await gather(request.body, {
    limit: LEDGER_LIMITS.requestBytes,
    pauseMs: patienceFor(request.headers, patient),
    onBytes(count) {
      if (over.aborted) return false;
      taken += count;
      machine.writes.bufferedBytes += count;
      isFull = machine.writes.bufferedBytes > LEDGER_LIMITS.bufferedBytes;
      return !isFull;
    },
  });
  over.throwIfAborted();
  if (gathered.end === "broken") throw new Refusal(400, "its body broke off", "try again");
  // Its print would depend on where the reading stopped.
  if (isFull && patient) throw tooMany("large writes at once");
  return gathered;
}

/** `request` stands for the one that arrived, whose body may have been read. With no `intake`, it is simply sent. */
export async function takeIn(arrival: Arrival): Promise<{ request: Request; intake?: Intake }> {
  const { machine, addressed, tlsName, version } = arrival;
  const early = treatmentFor(machine, addressed, arrival.request);
  if (!early) return arrival;
  const head = headOf(addressed, arrival.request);
  const kind = early.treatAs ?? classify(head);
  if (kind === "read") return arrival;
  if (kind === "write" && early.mode === "deny") throw writesDenied(machine, addressed);

  const { headers } = arrival.request;
  const mayHold = early.mode !== "pass" || machine.policy.writes.speculative;
  const { bytes, end, trailers, body } = await readBody(arrival, mayHold);
  const request = { ...arrival.request, body };
  const whole = end === "whole";
  const content = await readContent(headers, bytes, whole);
  if (kind !== "write" && whole && kind(content)) return { request };

  // The machine chooses how long its body takes, and the policy may have changed meanwhile.
  const { mode, ...treatment } = treatmentFor(machine, addressed, request) ?? early;
  const verdict = mode === "deny" ? writesDenied(machine, addressed) : judge(machine, addressed, request);
  if (verdict instanceof Refusal || mode === "deny") throw verdict;
  const { host, port, authority } = addressed;
  const secrets = swapPlaceholders(headers, tlsName === null ? [] : verdict.secrets).used;
  const push = isPushPath(head.target.replace(/\?.*/s, "")) ? parsePush(content.bytes) : undefined;
  const read = { ...head, port, headers, content, whole, push, secrets };
  const origin = `${tlsName === null ? "http" : "https"}://${authority}`;
  const sent = { ...addressed.request, host, port, authority, tlsName, version, headers, trailers, secrets };
  // A switch of protocols cannot be replayed. Where writes need leave, it has been refused.
  const isSwitch = request.upgrade !== undefined;
  return {
    request,
    intake: {
      write: identify(read, { ...treatment, mode: isSwitch ? "pass" : mode }),
      preview: previewOf(read, origin, machine.policy.secrets.flatMap(needlesFor)),
      stored: whole && !isSwitch && (mayHold || mode !== "pass") ? { ...sent, body: bytes.toString("base64") } : null,
      push,
      waitSeconds: treatment.wait,
    },
  };
}
