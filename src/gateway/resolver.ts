import { lookup } from "node:dns/promises";
import { LIMITS } from "./limits.ts";

export type Resolver = (name: string) => Promise<string[]>;

/**
 * Resolves names as the host does, for one machine. Each look-up holds a thread that all machines share, so only
 * a few run at once, and concurrent ones for the same name are one.
 */
export function createResolver(): Resolver {
  const inProgress = new Map<string, Promise<string[]>>();
  const waiting: (() => void)[] = [];
  let running = 0;

  async function resolve(name: string): Promise<string[]> {
    if (running < LIMITS.lookups) running += 1;
    else await new Promise<void>((start) => waiting.push(start));
    try {
      return (await lookup(name, { all: true, order: "ipv4first" })).map(({ address }) => address);
    } finally {
      inProgress.delete(name);
      const next = waiting.shift();
      if (next) next();
      else running -= 1;
    }
  }

  return (name) => {
    if (waiting.length >= LIMITS.upstreamConnections) {
      return Promise.reject(Object.assign(new Error("too many look-ups"), { code: "EAI_AGAIN" }));
    }
    const answer = inProgress.get(name) ?? resolve(name);
    inProgress.set(name, answer);
    return answer;
  };
}
