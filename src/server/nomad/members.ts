// What Nomad's lists of nodes and services say of a fleet's hosts.
import { isIPv6 } from "node:net";
import { z } from "zod";
import type { Member } from "../../core/hosts/membership.ts";

export const Nodes = z.array(
  z.object({
    ID: z.string(),
    Name: z.string(),
    Status: z.string(),
    SchedulingEligibility: z.string(),
    Drain: z.boolean(),
  }),
);

/** One for each allocation whose task runs. */
export const Registrations = z.array(
  z.object({
    AllocID: z.string(),
    NodeID: z.string(),
    Address: z.string(),
    Port: z.number(),
    CreateIndex: z.number(),
  }),
);

export const addressOf = ({ Address, Port }: { Address: string; Port: number }): string =>
  `${isIPv6(Address) ? `[${Address}]` : Address}:${Port}`;

/**
 * A host is named after its node. A name can be listed twice, when a node was reinstalled or a registration was left
 * behind: one on a node that is up wins, and then the newest.
 */
export function membersOf(nodes: z.output<typeof Nodes>, registrations: z.output<typeof Registrations>): Member[] {
  const nodesById = new Map(nodes.map((node) => [node.ID, node]));
  const listed = registrations.flatMap((registration) => {
    const node = nodesById.get(registration.NodeID);
    return node ? { node, registration, isUp: node.Status === "ready" } : [];
  });
  listed.sort((a, b) => Number(a.isUp) - Number(b.isUp) || a.registration.CreateIndex - b.registration.CreateIndex);
  return [...new Map(listed.map((each) => [each.node.Name, each])).values()]
    .map(({ node, registration, isUp }) => ({
      name: node.Name,
      address: addressOf(registration),
      healthy: isUp && node.SchedulingEligibility === "eligible",
      draining: node.Drain,
    }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
