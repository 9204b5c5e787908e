// One write of a machine, from asking the ledger to answering the client. Nothing is sent unless the ledger says so.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { LEDGER_LIMITS, type LedgerAnswer, type Outcome } from "../../contract/network/ledger.ts";
import { within } from "../../lib/waiting.ts";
import type { Request, Response } from "../http/messages.ts";
import { describe, Refusal } from "../refusals.ts";
import { labelled, plainAnswer, recordedResponse, type Verdict } from "./answers.ts";
import { carry, UNATTENDED_MS } from "./courier.ts";
import { type Arrival, type Intake, takeIn } from "./intake.ts";
import { type Sending, sendWrite } from "./outcome.ts";

export interface Exchange extends Arrival {
  /** When the client closed its side of the connection, by `performance.now()`. */
  closedAt(): number | undefined;
  /** Sends on the upstream connection that serves the client's. */
  forward(request: Request, onSend?: () => void): Promise<Response>;
}

interface Ending extends Pick<Sending, "completes"> {
  response: Response;
  /** The answer is the upstream's last word on the write. */
  final?: boolean;
  outcome?: Outcome;
}

const HELD = 423;
/** A client that closes its side this soon has only finished speaking. One that does so later has given up. */
const HALF_CLOSE_MS = 100;
/** The client's answer waits this long for the ledger, so that whoever looks there next finds the outcome. */
const STORING_MS = 2000;
const POLL_MS = { first: 25, most: 1000 };

const LEDGER_AWAY: Verdict = {
  status: 503,
  reason: "it was not sent, as the ledger cannot be reached",
  hint: "try again when Berth's server is back",
};

async function send(exchange: Exchange, intake: Intake, effectId: string): Promise<Ending> {
  const { machine, addressed, request, over } = exchange;
  const { stored, push, write } = intake;
  function apart(secrets: string[]) {
    const own = new AbortController();
    const carrying = carry(machine, { ...exchange, secrets }, own.signal);
    // The outcome is worth having even if the client has gone: its retry then gets the response.
    const wrapUp = () => void within(carrying, UNATTENDED_MS).finally(() => own.abort());
    if (over.aborted) wrapUp();
    else over.addEventListener("abort", wrapUp);
    return carrying;
  }
  const patient = write.mode !== "pass";
  const limit = patient ? LEDGER_LIMITS.responseBytes : LEDGER_LIMITS.passedResponseBytes;
  const { outcome, answer, completes } = await (stored
    ? apart(stored.secrets)
    : sendWrite((onSend) => exchange.forward(request, onSend), { isPush: push !== undefined, patient, limit }));

  const state = outcome.result === "unsent" ? "failed" : outcome.result;
  if (!(answer instanceof Refusal))
    return { outcome, completes, final: state !== "unknown", response: labelled(answer, state, effectId) };
  machine.refused(exchange.tlsName === null ? "http" : "https", addressed, answer);
  const hint = state === "unknown" ? `it may have arrived; see berth effects ${effectId}` : answer.hint;
  const verdict = { status: answer.status, state, effectId, reason: answer.message, hint };
  return { outcome, final: state !== "unknown", response: plainAnswer(verdict, describe(addressed), push) };
}

async function attemptWrite(exchange: Exchange, intake: Intake): Promise<Response> {
  const { machine, addressed, over } = exchange;
  const { ledger, attempts } = machine.writes;
  const { write, preview, stored: request, push } = intake;
  const [machineId, attempt, began] = [machine.id, randomUUID(), performance.now()];
  const say = (verdict: Verdict): Ending => ({ response: plainAnswer(verdict, describe(addressed), push) });
  const isWaiting = () => !over.aborted && (exchange.closedAt() ?? 0) < began + HALF_CLOSE_MS;
  if (!(await ledger.reachable())) return say(LEDGER_AWAY).response;

  function begin(): Promise<LedgerAnswer | undefined> {
    const like = [...attempts].filter(([, other]) => other.print === write.print && other.counts());
    const waiting = like.map(([id]) => id);
    attempts.set(attempt, { print: write.print, counts: isWaiting });
    return ledger.ask({ call: "begin", machineId, attempt, write, preview, request, waiting });
  }

  let fallback: Outcome | null = null;
  async function follow(): Promise<Ending> {
    let answer = await begin();
    // What this request waited to see approved was sent for it, and is no replay.
    let wasHeld = false;
    for (let pause = POLL_MS.first; answer; pause = Math.min(pause * 1.5, POLL_MS.most)) {
      if (answer.do === "send") {
        fallback = { result: "unknown", reason: "the gateway failed", response: null };
        return send(exchange, intake, answer.effectId);
      }
      if (answer.do === "refuse") return say(answer);
      if (answer.do === "answer") {
        const state = wasHeld ? answer.state : "replayed";
        return {
          final: answer.state !== "unknown",
          response: recordedResponse(answer.response, state, answer.effectId),
        };
      }
      if (answer.do === "wait" && answer.held) {
        wasHeld = true;
        const isOverdue = !answer.held.patient || performance.now() - began >= intake.waitSeconds * 1000;
        if (isOverdue) return say({ ...answer.held, status: HELD, state: "held", effectId: answer.effectId });
      }
      await sleep(pause, undefined, { signal: over });
      // A wait outlasts a restart of the server.
      if (answer.do !== "wait") answer = await begin();
      else answer = (await ledger.ask({ call: "poll", machineId, effectId: answer.effectId })) ?? answer;
    }
    return say(LEDGER_AWAY);
  }

  // With no outcome, nothing was sent: a server that stored the write and died before answering learns that here.
  const report = (outcome: Outcome | undefined, told: boolean) =>
    ledger.report({ call: "end", machineId, attempt, outcome: outcome ?? fallback, told });

  async function conclude(outcome: Outcome | undefined, isAnswered: boolean): Promise<void> {
    const told = isAnswered && isWaiting();
    attempts.set(attempt, { print: write.print, counts: () => told });
    await report(outcome, told);
    attempts.delete(attempt);
  }

  ledger.open.add(attempt);
  let ending: Ending | undefined;
  try {
    ending = await follow();
    return ending.response;
  } finally {
    const { outcome, final = false, completes } = ending ?? {};
    // The outcome is stored at once. The machine has been told of it only when the whole response has gone by.
    const storing = completes ? report(outcome, false) : conclude(outcome, final);
    if (completes) {
      const isOver = over.aborted || once(over, "abort");
      void Promise.race([completes, isOver]).then((isWhole) => conclude(outcome, final && isWhole === true));
    }
    await within(storing, STORING_MS);
  }
}

/** Sends a request on, by way of the ledger if it is a write that the ledger is concerned with. */
export async function throughLedger(exchange: Exchange): Promise<Response> {
  const { request, intake } = await takeIn(exchange);
  return intake ? attemptWrite({ ...exchange, request }, intake) : exchange.forward(request);
}
