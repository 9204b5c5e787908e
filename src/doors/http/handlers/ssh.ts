import { sshRoutes } from "../../../contract/api/ssh.ts";
import { BerthError } from "../../../contract/errors.ts";
import { describeGateway } from "../../../core/ssh/host-key.ts";
import { addSshKey, deleteSshKey, listSshKeys } from "../../../core/ssh/keys.ts";
import { implement } from "../endpoint.ts";

export const ssh = implement(sshRoutes, {
  getSshGateway: ({ core }) => describeGateway(core),
  // With the header, the request goes to the SSH door and never comes here.
  connectSsh() {
    const hint = "send `Connection: Upgrade` and `Upgrade: ssh`, or use `berth ssh`";
    throw new BerthError("invalid_argument", "this route needs an upgrade", { hint });
  },
  addSshKey: ({ core, caller, body }) => addSshKey(core, caller, body),
  listSshKeys: ({ core, caller, query }) => listSshKeys(core, caller, query),
  deleteSshKey: ({ core, caller, params }) => deleteSshKey(core, caller, params.key),
});
