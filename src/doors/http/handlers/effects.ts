import { effectRoutes } from "../../../contract/api/effects.ts";
import { approveEffect, rejectEffect } from "../../../core/effects/approve.ts";
import { getEffect, listEffects } from "../../../core/effects/inspect.ts";
import { keepMachine } from "../../../core/effects/keep.ts";
import { acknowledgeRestore, getLedger } from "../../../core/effects/restore.ts";
import { deleteWebhook, getWebhook, setWebhook } from "../../../core/effects/webhook.ts";
import { implement } from "../endpoint.ts";

export const effects = implement(effectRoutes, {
  listEffects: ({ core, caller, query }) => listEffects(core, caller, query),
  getEffect: ({ core, caller, params }) => getEffect(core, caller, params.effect),
  approveEffect: ({ core, caller, params, body }) => approveEffect(core, caller, params.effect, body),
  rejectEffect: ({ core, caller, params, body }) => rejectEffect(core, caller, params.effect, body),
  keepMachine: ({ core, caller, params, body }) => keepMachine(core, caller, params.machine, body),
  getLedger: ({ core }) => getLedger(core.db),
  acknowledgeRestore: ({ core, caller }) => acknowledgeRestore(core, caller),
  setWebhook: ({ core, caller, body }) => setWebhook(core, caller, body),
  getWebhook: ({ core, caller }) => getWebhook(core, caller),
  deleteWebhook: ({ core, caller }) => deleteWebhook(core, caller),
});
