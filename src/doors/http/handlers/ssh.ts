import { sshRoutes } from "../../../contract/api/ssh.ts";
import { describeGateway } from "../../../core/ssh/host-key.ts";
import { addSshKey, deleteSshKey, listSshKeys } from "../../../core/ssh/keys.ts";
import { implement } from "../endpoint.ts";

export const ssh = implement(sshRoutes, {
  getSshGateway: ({ core }) => describeGateway(core),
  addSshKey: ({ core, caller, body }) => addSshKey(core, caller, body),
  listSshKeys: ({ core, caller, query }) => listSshKeys(core, caller, query),
  deleteSshKey: ({ core, caller, params }) => deleteSshKey(core, caller, params.key),
});
