import type { Socket } from "node:net";
import type { Decision } from "../contract/network/control.ts";
import { type Allowed, type CompiledPolicy, decide, type Outbound } from "../contract/network/decide.ts";
import { createDecisionLog, type DecisionLog } from "./decisions.ts";
import type { LedgerLine } from "./effects/ledger-line.ts";
import { createMachineWrites, type MachineWrites } from "./effects/machine-writes.ts";
import type { Fence } from "./fence.ts";
import { createRate, LIMITS } from "./limits.ts";
import type { Outside } from "./outside.ts";
import { describe, explainDenial, Refusal } from "./refusals.ts";
import { createResolver, type Resolver } from "./resolver.ts";
import type { StandIns } from "./stand-ins.ts";

export type Protocol = Decision["protocol"];

/** All that the gateway holds for one machine. */
export interface Machine {
  readonly id: string;
  readonly policy: CompiledPolicy;
  readonly standIns: StandIns;
  readonly decisions: DecisionLog;
  readonly writes: MachineWrites;
  readonly resolve: Resolver;
  readonly connections: Set<Socket>;
  readonly upstreams: Set<Socket>;
  /** Requests in progress. */
  requests: number;
  outside(): Outside;
  mayQuery(): boolean;
  mayMint: () => boolean;
  judge(outbound: Outbound): Allowed | Refusal;
  allowed(protocol: Protocol, outbound: Outbound, verdict: Allowed, secrets?: string[]): void;
  /** Records a denial or a limit. An upstream's failure is no decision, and is left out. */
  refused(protocol: Protocol, outbound: Outbound, refusal: Refusal): void;
  /** Calls `review` at each change of policy, until the returned function is called. */
  onChange(review: () => void): () => void;
  /** Puts a policy in force. When it returns, what the policy forbids has been cut. */
  enforce(policy: CompiledPolicy): void;
  addUpstream(socket: Socket): void;
  traffic(): number;
  close(): void;
}

/** Resets rather than closes, so that the peer cannot take what it has received for the whole. */
export function cut(socket: Socket): void {
  if (socket.destroyed) return;
  // Only plain TCP that is connected and has not begun to close can be reset.
  if (socket.connecting || socket.writableEnded || "encrypted" in socket) socket.destroy();
  else socket.resetAndDestroy();
}

export function createMachine(options: {
  id: string;
  policy: CompiledPolicy;
  standIns: StandIns;
  outside: () => Outside;
  ledger: LedgerLine;
  fence: Fence;
}): Machine {
  const { id, standIns, outside, fence } = options;
  let { policy } = options;
  const decisions = createDecisionLog(id);
  const writes = createMachineWrites(options.ledger);
  const [connections, upstreams] = [new Set<Socket>(), new Set<Socket>()];
  const reviews = new Set<() => void>();
  const bytesOf = (socket: Socket) => socket.bytesRead + (socket.bytesWritten ?? 0);
  let closedBytes = 0;

  return {
    id,
    get policy() {
      return policy;
    },
    standIns,
    decisions,
    writes,
    resolve: createResolver(),
    connections,
    upstreams,
    requests: 0,
    outside,
    mayQuery: createRate(LIMITS.dnsQueries),
    mayMint: createRate(LIMITS.certificates),
    judge(outbound) {
      const verdict = decide(policy, outbound);
      if (!verdict.allowed) return explainDenial(policy, outbound, verdict);
      return fence.isShut() ? new Refusal(502, "its host is cut off from Berth's servers", "try again later") : verdict;
    },
    allowed(protocol, outbound, { rule }, secrets = []) {
      decisions.record({ kind: "allowed", protocol, target: describe(outbound), rule, secrets });
    },
    refused(protocol, outbound, { status, rule, message: reason, hint }) {
      if (status === 502) return;
      decisions.record({ kind: "denied", protocol, target: describe(outbound), rule, reason, hint, secrets: [] });
    },
    onChange(review) {
      reviews.add(review);
      return () => reviews.delete(review);
    },
    enforce(next) {
      policy = next;
      for (const review of reviews) review();
    },
    addUpstream(socket) {
      upstreams.add(socket);
      socket.once(
        "close",
        fence.guard(() => cut(socket)),
      );
      socket.once("close", () => {
        upstreams.delete(socket);
        closedBytes += bytesOf(socket);
      });
    },
    traffic: () => upstreams.values().reduce((sum, socket) => sum + bytesOf(socket), closedBytes),
    close() {
      policy = { ...policy, mode: "closed" };
      for (const socket of connections) cut(socket);
      writes.afterwards(() => upstreams.forEach((socket) => cut(socket)));
    },
  };
}
