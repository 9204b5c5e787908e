import type { Membership } from "../../core/hosts/membership.ts";
import { openNomad } from "./api.ts";
import { follow } from "./follow.ts";
import { membersOf, Nodes, Registrations } from "./members.ts";

/** The service that deploy/nomad/jobs/berth-host.nomad.hcl registers. */
const SERVICE = "berth-host";

/** When Nomad does not answer this throws, and never gives a shorter list: its silence says nothing of the hosts. */
export function nomadMembership(env: NodeJS.ProcessEnv): Membership {
  const nomad = openNomad(env);
  const nodes = follow(nomad, "/v1/nodes", Nodes);
  const registrations = follow(nomad, `/v1/service/${SERVICE}`, Registrations);
  return { members: async () => membersOf(...(await Promise.all([nodes(), registrations()]))) };
}
