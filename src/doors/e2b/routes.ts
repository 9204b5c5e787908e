// The calls about sandboxes. A path serves with and without /v2 before it.
import { z } from "zod";
import type { Page } from "../../contract/api/values.ts";
import { LIMITS } from "../../contract/limits.ts";
import type { Caller } from "../../core/access/caller.ts";
import type { Core } from "../../core/core.ts";
import { createSandbox, forkSandbox } from "../../core/sandboxes/create.ts";
import { getSandbox, listSandboxes } from "../../core/sandboxes/inspect.ts";
import {
  connectSandbox,
  killSandbox,
  pauseSandbox,
  setPausedRetention,
  setSandboxTimeout,
} from "../../core/sandboxes/lifecycle.ts";
import { sandboxReadings } from "../../core/sandboxes/metrics.ts";
import { hasOpenNetwork, replaceSandboxNetwork } from "../../core/sandboxes/network.ts";
import { OPEN_NETWORK_HINT } from "../../core/sandboxes/network-wish.ts";
import { sandboxDomain } from "../../core/sandboxes/ports.ts";
import type { Sandbox } from "../../core/sandboxes/rows.ts";
import { deleteSandboxSnapshots, listSandboxSnapshots, snapshotSandbox } from "../../core/sandboxes/snapshots.ts";
import { findTemplate } from "../../core/sandboxes/templates.ts";
import { type IssueTokens, tokenIssuer } from "../../core/sandboxes/tokens.ts";
import { DISK_ONLY, describeReading, describeSandbox, describeSnapshot } from "./answers.ts";
import { parse } from "./exchange.ts";
import * as requests from "./requests.ts";

export interface ApiCall {
  core: Core;
  caller: Caller;
  /** The path's variable part. */
  id: string;
  v2: boolean;
  query: Record<string, string>;
  body: unknown;
}

export interface Answer {
  status: number;
  body?: unknown;
  nextToken?: string | null;
  /** Where the result is less than E2B would have given. */
  warning?: string | undefined;
}

const done = (work: Promise<void>): Promise<Answer> => work.then(() => ({ status: 204 }));

function paged<Item>({ items, nextCursor }: Page<Item>, describe: (item: Item) => object): Answer {
  return { status: 200, body: items.map((item) => describe(item)), nextToken: nextCursor };
}

/** With what a client needs to call into it. */
async function handOver({ core, caller }: ApiCall, sandbox: Sandbox, issue: IssueTokens) {
  const { access, traffic } = await issue(sandbox.machine.id);
  return {
    ...describeSandbox(sandbox),
    allowInternetAccess: await hasOpenNetwork(core, caller, sandbox.machine.id),
    domain: sandboxDomain(core),
    envdAccessToken: access,
    trafficAccessToken: sandbox.publicPorts ? undefined : traffic,
  };
}

async function connect(call: ApiCall): Promise<Answer> {
  const { core, caller, id } = call;
  const body = parse(requests.Connect, call.body);
  const issue = await tokenIssuer(core, caller);
  const { sandbox, resumed } = await connectSandbox(core, caller, id, { ...body, size: requests.sizeOf(body) });
  return { status: resumed ? 201 : 200, body: await handOver(call, sandbox, issue) };
}

export const ROUTES: Record<string, (call: ApiCall) => Promise<Answer>> = {
  async "POST /sandboxes"(call) {
    const input = requests.newSandbox(parse(requests.Create, call.body));
    const issue = await tokenIssuer(call.core, call.caller);
    const body = await handOver(call, await createSandbox(call.core, call.caller, input), issue);
    const closed = input.network.internet && !call.core.settings.e2b.openNetwork;
    const warning = closed ? `the network is not open: ${OPEN_NETWORK_HINT}` : undefined;
    return { status: 201, body: { ...body, warning }, warning };
  },

  async "GET /sandboxes"({ core, caller, query, v2 }) {
    // The older form has no pages, and lists only what runs.
    const older = { ...query, state: "running", limit: LIMITS.pageItems };
    const { state, nextToken, startedAfter, ...rest } = parse(requests.Listing, v2 ? query : older);
    const paused = new Set(state).size === 1 ? state[0] === "paused" : undefined;
    const filter = { ...rest, paused, cursor: nextToken || undefined, createdAfter: startedAfter };
    return paged(await listSandboxes(core, caller, filter), describeSandbox);
  },

  async "GET /sandboxes/*"(call) {
    const sandbox = await getSandbox(call.core, call.caller, call.id);
    return { status: 200, body: await handOver(call, sandbox, await tokenIssuer(call.core, call.caller)) };
  },

  "DELETE /sandboxes/*": ({ core, caller, id }) => done(killSandbox(core, caller, id)),
  "POST /sandboxes/*/connect": connect,
  "POST /sandboxes/*/resume": async (call) => ({ ...(await connect(call)), status: 201 }),

  async "POST /sandboxes/*/pause"({ core, caller, id, body }) {
    if (await pauseSandbox(core, caller, id, parse(requests.Memory, body))) return { status: 204 };
    return { status: 409, body: { code: 409, message: `sandbox "${id}" is already paused` } };
  },

  "POST /sandboxes/*/timeout": ({ core, caller, id, body }) =>
    done(setSandboxTimeout(core, caller, id, parse(z.object({ timeout: requests.Seconds }), body))),

  "POST /sandboxes/*/refreshes"({ core, caller, id, body }) {
    const { duration } = parse(z.object({ duration: requests.Seconds.default(15) }), body);
    return done(setSandboxTimeout(core, caller, id, { timeout: duration, atLeast: true }));
  },

  "PUT /sandboxes/*/paused-retention"({ core, caller, id, body }) {
    const given = parse(requests.Create.pick({ pausedRetentionSeconds: true }), body);
    return done(setPausedRetention(core, caller, id, given.pausedRetentionSeconds ?? null));
  },

  "PUT /sandboxes/*/network": ({ core, caller, id, body }) =>
    done(replaceSandboxNetwork(core, caller, id, requests.wishOf(parse(requests.Network, body)))),

  async "GET /sandboxes/*/metrics"({ core, caller, id, query }) {
    const { start, end = Infinity } = parse(requests.Span, query);
    const { machine } = await getSandbox(core, caller, id);
    // The clients round their bounds to a second.
    const within = (await sandboxReadings(core, caller, id)).filter(
      ({ at }) => at > (start - 1) * 1000 && at < (end + 1) * 1000,
    );
    return { status: 200, body: within.map((reading) => describeReading(reading, machine)) };
  },

  async "POST /sandboxes/*/fork"(call) {
    const issue = await tokenIssuer(call.core, call.caller);
    const { memory, forks } = await forkSandbox(call.core, call.caller, call.id, parse(requests.Fork, call.body));
    const warning = memory ? undefined : DISK_ONLY;
    const results = forks.map(async (fork) =>
      "error" in fork
        ? { error: { code: fork.error.status, message: fork.error.detail } }
        : { sandbox: await handOver(call, fork.sandbox, issue), memory, warning },
    );
    return { status: 201, body: await Promise.all(results), warning };
  },

  async "POST /sandboxes/*/snapshots"({ core, caller, id, body }) {
    const input = parse(requests.Snapshot, body);
    const snapshot = await snapshotSandbox(core, caller, id, input);
    const warning = input.memory && !snapshot.memory ? DISK_ONLY : undefined;
    return { status: 201, body: { ...describeSnapshot(snapshot), warning }, warning };
  },

  async "GET /snapshots"({ core, caller, query }) {
    const { limit, nextToken } = parse(requests.Paging, query);
    const filter = { limit, cursor: nextToken || undefined, machineId: query.sandboxID, name: query.name };
    return paged(await listSandboxSnapshots(core, caller, filter), describeSnapshot);
  },

  "DELETE /templates/*": ({ core, caller, id }) => done(deleteSandboxSnapshots(core, caller, id)),

  async "GET /templates/aliases/*"({ core, caller, id }) {
    await findTemplate(core, caller, id);
    return { status: 200, body: { templateID: id, public: false } };
  },
};
