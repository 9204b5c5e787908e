import { secretRoutes } from "../../../contract/api/secrets.ts";
import { deleteSecret, listSecrets, setSecret } from "../../../core/vault/secrets.ts";
import { implement } from "../endpoint.ts";

export const secrets = implement(secretRoutes, {
  setSecret: ({ core, caller, params, body }) => setSecret(core, caller, params.secret, body),
  listSecrets: ({ core, caller, query }) => listSecrets(core, caller, query),
  deleteSecret: ({ core, caller, params }) => deleteSecret(core, caller, params.secret),
});
