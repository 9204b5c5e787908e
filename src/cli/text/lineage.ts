import type { Lineage } from "@berth/sdk";
import { formatSize } from "../../contract/units.ts";
import { ago } from "./cells.ts";

interface Node {
  id: string;
  parent: string | null;
  text: string;
}

const CAUSES = {
  request: "of",
  build: "a build step in",
  fork: "fork of",
  rollback: "before a rollback of",
  rebuild: "before a rebuild of",
  schedule: "scheduled, of",
  backup: "back-up of",
  checkpoint: "for a checkpoint of",
  command: "before a command in",
};

/** A snapshot hangs from its parent, and a machine from the snapshot that its disk stands on. */
export function drawLineage({ snapshots, machines }: Lineage): string[] {
  const nodes: Node[] = [
    ...snapshots.map(({ id, parentId, name, machineName, cause, bytes, createdAt }) => {
      const facts = [
        name ? id : `${CAUSES[cause]} ${machineName}`,
        bytes === null ? [] : formatSize(bytes),
        ago(createdAt),
      ];
      return { id, parent: parentId, text: `○ ${name ? `${machineName}@${name}` : id}  (${facts.flat().join(", ")})` };
    }),
    ...machines.map(({ id, name, state, snapshotId }) => ({ id, parent: snapshotId, text: `● ${name}  (${state})` })),
  ];
  const known = new Set(nodes.map((node) => node.id));
  const children = Map.groupBy(nodes, ({ parent }) => (parent !== null && known.has(parent) ? parent : null));

  // A line of descent runs straight down and only a branch is indented, so that a long history stays narrow.
  const lines: string[] = [];
  function draw(first: Node, lead: string, margin: string): void {
    let prefix = lead;
    for (let node: Node | undefined = first; node; prefix = margin) {
      lines.push(prefix + node.text);
      const below: Node[] = children.get(node.id) ?? [];
      const heir = below.reduce<Node | undefined>(
        (best, child) => (!best || weight(child) > weight(best) ? child : best),
        undefined,
      );
      for (const branch of below) if (branch !== heir) draw(branch, `${margin}├─`, `${margin}│ `);
      node = heir;
    }
  }

  const weights = descendantCounts(children);
  const weight = (node: Node) => weights.get(node.id) ?? 1;
  for (const root of children.get(null) ?? []) {
    if (lines.length > 0) lines.push("");
    draw(root, "", "");
  }
  return lines;
}

/** Without recursion, since automatic snapshots make chains of many thousands. */
function descendantCounts(children: Map<string | null, Node[]>): Map<string | null, number> {
  const order = [...(children.get(null) ?? [])];
  for (const node of order) for (const child of children.get(node.id) ?? []) order.push(child);
  const counts = new Map<string | null, number>();
  for (const { id, parent } of order.reverse()) counts.set(parent, (counts.get(parent) ?? 1) + (counts.get(id) ?? 1));
  return counts;
}
