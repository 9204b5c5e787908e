// Playwright puts its helpers into a page once, and remembers a failure until the page's next load. So a script context
// in which that was refused is announced again, as if it were new.

const MAX_CONTEXTS = 1000;
const MAX_EVENT_BYTES = 4096;
const OPENING = '{"method":"Runtime.executionContext';

export interface CdpMessage {
  id?: unknown;
  method?: unknown;
  sessionId?: unknown;
  params?: { context?: { id?: unknown } | null; [field: string]: unknown } | null;
}

export function trackContexts(read: (bytes: Buffer) => CdpMessage) {
  const contexts = new Map<string, CdpMessage>();
  const keyOf = (sessionId: unknown, id: unknown): string => JSON.stringify([sessionId, id]);
  return {
    /** For each message that the client is given. */
    told(bytes: Buffer): void {
      if (bytes.length > MAX_EVENT_BYTES || bytes.toString("latin1", 0, OPENING.length) !== OPENING) return;
      const created = read(bytes);
      const { method, sessionId, params } = created;
      const id = params?.context?.id;
      if (method === "Runtime.executionContextCreated") contexts.set(keyOf(sessionId, id), created);
      else if (method === "Runtime.executionContextDestroyed")
        contexts.delete(keyOf(sessionId, params?.executionContextId));
      else for (const [key, each] of contexts) if (each.sessionId === sessionId) contexts.delete(key);
      // The oldest are mostly those of tabs that have closed.
      if (contexts.size > MAX_CONTEXTS) contexts.delete(contexts.keys().next().value ?? "");
    },
    /** The events that follow the refusal of this call. */
    renewing({ sessionId, params }: CdpMessage): CdpMessage[] {
      const executionContextId = params?.contextId;
      const created = contexts.get(keyOf(sessionId, executionContextId));
      const destroyed = { method: "Runtime.executionContextDestroyed", params: { executionContextId }, sessionId };
      return created ? [destroyed, created] : [];
    },
  };
}
