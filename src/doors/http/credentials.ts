import type { IncomingMessage } from "node:http";
import { PROJECT_HEADER } from "../../contract/api/access.ts";
import { LIMITS } from "../../contract/limits.ts";
import { authenticate } from "../../core/access/authenticate.ts";
import type { Caller } from "../../core/access/caller.ts";
import type { Core } from "../../core/core.ts";
import { refuseOtherOrigins } from "../console/origin.ts";
import { createRateLimit } from "./rate-limit.ts";

/** `identify` is for a protocol that carries its credentials in a way of its own. */
export type Admit = (request: IncomingMessage, fromRoot: boolean, identify?: () => Promise<Caller>) => Promise<Caller>;

/** Finds who sent a request, and holds each key, and each address that has none, to a rate. */
export function createAdmit(core: Core): Admit {
  const limit = createRateLimit({ perSecond: LIMITS.requestsPerSecond, burst: LIMITS.requestBurst });
  const limitStrangers = createRateLimit({ perSecond: LIMITS.refusalsPerSecond, burst: LIMITS.refusalBurst });
  return async (request, fromRoot, identify) => {
    if (!identify) refuseOtherOrigins(request.headers);
    const { authorization } = request.headers;
    const apiKey = authorization && (/^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? authorization);
    const project = request.headersDistinct[PROJECT_HEADER.toLowerCase()]?.[0];
    const caller = await (identify?.() ?? authenticate(core, { apiKey, fromRoot, project })).catch((error: unknown) => {
      limitStrangers(request.socket.remoteAddress ?? "socket");
      throw error;
    });
    limit(caller.keyId ?? caller.actor);
    return caller;
  };
}
