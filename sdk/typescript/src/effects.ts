import type { Approval, Effect, EffectState, LedgerStatus, Webhook } from "./types/effects.ts";
import type { CallOptions, Listing } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

export interface EffectFilter extends CallOptions {
  /** The ledger of this machine's task. The id of a deleted machine gives its own effects. */
  machine?: string;
  /** With `machine`: only what that machine made, in whichever task. */
  own?: boolean;
  task?: string;
  state?: EffectState;
  /** Only those that wait for a decision. */
  pending?: boolean;
  /** Which come first. By default, the oldest. */
  order?: "oldest" | "newest";
}

type EffectReference = string | { id: string };

/** The ledger of what machines have written to other people's servers. */
export interface Effects {
  /** Oldest first. */
  list(filter?: EffectFilter): Listing<Effect>;
  get(effect: EffectReference, options?: CallOptions): Promise<Effect>;
  /**
   * Sends a held write, once, and resolves to its outcome, which may be `failed` or `unknown`.
   *
   * @example
   * for await (const effect of berth.effects.list({ pending: true, state: "held" })) {
   *   if (effect.hold === "ask" && looksRight(effect.request)) await berth.effects.approve(effect);
   * }
   */
  approve(effect: EffectReference, options?: Approval & CallOptions): Promise<Effect>;
  /** The machine is told the `reason`. */
  reject(effect: EffectReference, options?: { reason?: string } & CallOptions): Promise<Effect>;
  status(options?: CallOptions): Promise<LedgerStatus>;
  /** Accepts that a restored ledger lacks what came after its back-up. For the operator. */
  acknowledgeRestore(options?: CallOptions): Promise<LedgerStatus>;
}

/** The one URL of a project that hears of held writes. It takes a key with the `admin` scope. */
export interface Webhooks {
  /** `secret` signs each call, and is shown only here. */
  set(url: string, options?: CallOptions): Promise<Webhook & { secret: string }>;
  get(options?: CallOptions): Promise<Webhook>;
  delete(options?: CallOptions): Promise<void>;
}

export function effectsOf(api: Api): Effects {
  const paramsOf = (effect: EffectReference) => ({ effect: typeof effect === "string" ? effect : effect.id });
  return {
    list: ({ signal, ...query } = {}) => api.list("listEffects", { query, signal }),
    get: (effect, { signal } = {}) => api.json("getEffect", { params: paramsOf(effect), signal }),
    approve: (effect, { signal, ...json } = {}) =>
      api.json("approveEffect", { params: paramsOf(effect), json, signal }),
    reject: (effect, { signal, ...json } = {}) => api.json("rejectEffect", { params: paramsOf(effect), json, signal }),
    status: ({ signal } = {}) => api.json("getLedger", { signal }),
    acknowledgeRestore: ({ signal } = {}) => api.json("acknowledgeRestore", { signal }),
  };
}

export function webhooksOf(api: Api): Webhooks {
  return {
    set: (url, { signal } = {}) => api.json("setWebhook", { json: { url }, signal }),
    get: ({ signal } = {}) => api.json("getWebhook", { signal }),
    delete: ({ signal } = {}) => api.json("deleteWebhook", { signal }),
  };
}
