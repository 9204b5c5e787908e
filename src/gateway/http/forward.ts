// Judges a request, and sends it on with its secrets.
import type { Allowed } from "../../contract/network/decide.ts";
import { refuseByWrites } from "../effects/guard.ts";
import type { Machine } from "../machine.ts";
import { namesDisagree, Refusal } from "../refusals.ts";
import { keepResponseReadable, maskResponse } from "../secrets/masked-response.ts";
import { needlesFor } from "../secrets/masker.ts";
import { swapPlaceholders } from "../secrets/swap.ts";
import { type Addressed, overridingMethods } from "./addressing.ts";
import type { Request, Response } from "./messages.ts";
import type { Upstream } from "./upstream.ts";

export function judge(machine: Machine, addressed: Addressed, request: Request): Allowed | Refusal {
  const overrides = overridingMethods(request);
  if (overrides.length > 3) return new Refusal(400, "it overrides its method several times", "check the client");
  let verdict = machine.judge(addressed);
  for (const method of overrides) {
    if (verdict instanceof Refusal) break;
    const other = machine.judge({ ...addressed, request: { ...addressed.request, method } });
    if (other instanceof Refusal) return other;
    verdict = { ...verdict, secrets: verdict.secrets.filter((secret) => other.secrets.includes(secret)) };
  }
  if (verdict instanceof Refusal) return verdict;
  // A secret that is bound to an address must not go to whichever site at that address the machine names.
  const { alias, host } = addressed;
  if (alias && verdict.secrets.length > 0) return namesDisagree(alias, "the request", host);
  return refuseByWrites(machine, addressed, request) ?? verdict;
}

export interface Route {
  upstream: Upstream;
  isTls: boolean;
  /** Aborts when the request is over. */
  over: AbortSignal;
  /** The last step before sending, which may throw. It is given the names of the secrets that go with the request. */
  onSend?: ((secrets: string[]) => void) | undefined;
}

export async function forward(
  machine: Machine,
  addressed: Addressed,
  request: Request,
  route: Route,
): Promise<Response> {
  const { upstream, isTls, over } = route;
  const send = await upstream.ready();

  // Dialling took time. From here to the sending nothing waits, so a revoked secret is never sent.
  over.throwIfAborted();
  const verdict = judge(machine, addressed, request);
  if (verdict instanceof Refusal) throw verdict;
  const swap = swapPlaceholders(request.headers, isTls ? verdict.secrets : []);
  route.onSend?.(swap.used);
  machine.allowed(isTls ? "https" : "http", addressed, verdict, swap.used);

  // Any of the host's secrets, as it may show later what an earlier request gave it.
  const ofHost = machine.judge({ host: addressed.host, port: addressed.port });
  const needles = isTls && !(ofHost instanceof Refusal) ? [...swap.needles, ...ofHost.secrets.flatMap(needlesFor)] : [];
  const headers = needles.length > 0 ? keepResponseReadable(swap.headers) : swap.headers;
  const response = await send({ ...request, ...addressed.request, authority: addressed.authority, headers }, over);
  return needles.length > 0 ? maskResponse(response, needles) : response;
}
