// Places a forest of snapshots and machines on a grid. Time runs to the right, and each branch takes a new row.
import type { Lineage, Snapshot } from "@berth/sdk";

type Thing = { snapshot: Snapshot } | { machine: Lineage["machines"][number] };

export type Node = Thing & {
  id: string;
  column: number;
  row: number;
  parent: Node | undefined;
  /** How many snapshots between it and its parent are left out. */
  skipped: number;
};

/** Unless `showsAll`, an unnamed snapshot is left out where nothing branches from it. */
export function layOut({ snapshots, machines }: Lineage, showsAll: boolean): Node[] {
  const known = new Set(snapshots.map(({ id }) => id));
  const under = (id: string | null) => (id !== null && known.has(id) ? id : null);
  const children = Map.groupBy(
    [
      ...snapshots.map((snapshot) => ({ id: snapshot.id, of: snapshot.parentId, owner: snapshot.machineId, snapshot })),
      ...machines.map((machine) => ({ id: machine.id, of: machine.snapshotId, owner: machine.id, machine })),
    ],
    ({ of }) => under(of),
  );

  const nodes: Node[] = [];
  // A stack and no recursion, since a machine may have thousands of snapshots in one line.
  const todo = (children.get(null) ?? [])
    .map((thing) => ({ thing, parent: undefined as Node | undefined, skipped: 0 }))
    .reverse();
  let row = 0;
  for (let next = todo.pop(); next; next = todo.pop()) {
    const { thing, parent, skipped } = next;
    // A machine's own line goes straight on, and its forks branch off below.
    const isOwn = ({ owner }: { owner: string }) => Number(owner === thing.owner);
    const below = (children.get(thing.id) ?? []).toSorted((a, b) => isOwn(b) - isOwn(a));
    const [only] = below;
    if (!showsAll && parent && only && below.length === 1 && "snapshot" in thing && !thing.snapshot.name) {
      todo.push({ thing: only, parent, skipped: skipped + 1 });
      continue;
    }
    const node: Node = { ...thing, parent, skipped, row, column: parent ? parent.column + 1 : 0 };
    nodes.push(node);
    if (!only) row++;
    for (const child of below.reverse()) todo.push({ thing: child, parent: node, skipped: 0 });
  }
  return nodes;
}
