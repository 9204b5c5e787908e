import type { Lineage } from "@berth/sdk";
import { DeviceCameraIcon, GitBranchIcon, ServerIcon } from "@primer/octicons-react";
import { Link } from "@tanstack/react-router";
import { useState } from "react";
import { berth } from "../api/client.ts";
import { useLive } from "../api/queries.ts";
import { capital } from "../format.ts";
import { useMachine } from "../machines/current.ts";
import { openDialog } from "../ui/dialog.tsx";
import { Check } from "../ui/fields.tsx";
import { arrowsMoveAmong } from "../ui/keys.ts";
import { Card, Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Ago, State } from "../ui/text.tsx";
import { layOut, type Node } from "./layout.ts";
import { SnapshotDialog } from "./snapshot.tsx";

/** In pixels. */
const NODE = { width: 176, height: 48 };
const CELL = { width: 228, height: 68 };

const cornerOf = ({ column, row }: Node) => ({ left: column * CELL.width, top: row * CELL.height });

function Edge({ from, to }: { from: Node; to: Node }) {
  const [start, end] = [cornerOf(from), cornerOf(to)];
  const [x, y, endY] = [start.left + NODE.width, start.top + NODE.height / 2, end.top + NODE.height / 2];
  const bend = y === endY ? "" : `h8q8 0 8 8V${endY - 8}q0 8 8 8`;
  return (
    <>
      <path d={`M${x} ${y}${bend}H${end.left}`} strokeDasharray={to.skipped > 0 ? "3 3" : undefined} />
      {to.skipped > 0 && (
        <text x={end.left - 6} y={endY - 6} textAnchor="end">
          +{to.skipped}
        </text>
      )}
    </>
  );
}

function Box({ node, current }: { node: Node; current: string | undefined }) {
  const style = { ...cornerOf(node), ...NODE };
  if ("machine" in node) {
    const classes = `node machine ${node.id === current ? "current" : ""}`;
    return (
      <Link to="/machines/$machine" params={{ machine: node.id }} className={classes} style={style}>
        <ServerIcon size={14} />
        <b className="clip">{node.machine.name}</b>
        <State state={node.machine.state} />
      </Link>
    );
  }
  const { snapshot, parent } = node;
  const isInLine = parent && "snapshot" in parent && parent.snapshot.machineId === snapshot.machineId;
  return (
    <button
      type="button"
      className="node"
      style={style}
      onClick={() => openDialog(<SnapshotDialog snapshot={snapshot} />)}
    >
      <DeviceCameraIcon size={14} />
      <span className={snapshot.name ? "clip strong" : "clip"}>
        {snapshot.name ?? (snapshot.cause === "request" ? "Snapshot" : capital(snapshot.cause))}
      </span>
      <span className="muted small clip">
        {!isInLine && `${snapshot.machineName} · `}
        <Ago time={snapshot.createdAt} />
      </span>
    </button>
  );
}

function Graph({ machine }: { machine?: string }) {
  const [showsAll, setShowsAll] = useState(false);
  const lineage = useLive(["lineage", machine], (call) => berth.snapshots.lineage({ machine, ...call }), 5000);

  function graph(data: Lineage) {
    if (data.snapshots.length === 0) {
      return (
        <Empty icon={GitBranchIcon} title="No snapshots or forks yet">
          Snapshot or fork a machine, and its family tree grows here.
        </Empty>
      );
    }
    const nodes = layOut(data, showsAll);
    const furthest = (axis: "column" | "row") => nodes.reduce((most, node) => Math.max(most, node[axis]), 0);
    const size = {
      width: furthest("column") * CELL.width + NODE.width,
      height: furthest("row") * CELL.height + NODE.height,
    };
    return (
      <div className="graph" onKeyDown={arrowsMoveAmong(".node")}>
        <div style={size}>
          <svg {...size} className="edges" aria-hidden="true">
            {nodes.map((node) => node.parent && <Edge key={node.id} from={node.parent} to={node} />)}
          </svg>
          {nodes.map((node) => (
            <Box key={node.id} node={node} current={machine} />
          ))}
        </div>
      </div>
    );
  }
  const all = <Check label="Show every snapshot" checked={showsAll} onChange={() => setShowsAll(!showsAll)} />;
  return (
    <Card title="Snapshots and forks" actions={all}>
      <Loaded query={lineage}>{graph}</Loaded>
    </Card>
  );
}

export const LineageTab = () => <Graph machine={useMachine().id} />;

export function LineagePage() {
  return (
    <Page title="Lineage" about="What was made from what. Choose a snapshot to fork from it, or to roll back to it.">
      <Graph />
    </Page>
  );
}
