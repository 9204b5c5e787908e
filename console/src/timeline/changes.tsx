import type { Change, TimelineEvent } from "@berth/sdk";
import { DiffAddedIcon, DiffModifiedIcon, DiffRemovedIcon } from "@primer/octicons-react";
import { berth, first } from "../api/client.ts";
import { useOnce } from "../api/queries.ts";
import { clock, day, printableLines } from "../format.ts";
import { Fold } from "../ui/fold.tsx";
import { Loaded } from "../ui/states.tsx";
import { Line } from "../ui/text.tsx";
import { listIn, textIn } from "./story.ts";

const MOST_LINES = 3000;
const MARKS = {
  added: <DiffAddedIcon size={14} className="good" aria-label="added" />,
  changed: <DiffModifiedIcon size={14} className="warn" aria-label="changed" />,
  deleted: <DiffRemovedIcon size={14} className="bad" aria-label="deleted" />,
};
const LINE_KINDS: Record<string, string> = { "+": "added", "-": "deleted", "@": "hunk" };

function Patch({ text }: { text: string }) {
  const all = printableLines(text.replaceAll("\r\n", "\n").trimEnd()).split("\n");
  const lines = all.slice(
    Math.max(
      0,
      all.findIndex((line) => line.startsWith("@@")),
    ),
  );
  return (
    <pre className="patch">
      {lines.slice(0, MOST_LINES).map((line, at) => (
        <span key={at} className={LINE_KINDS[line.charAt(0)]}>{`${line}\n`}</span>
      ))}
      {lines.length > MOST_LINES && <span className="hunk">berth diff --patch shows the rest.</span>}
    </pre>
  );
}

/** An event keeps no contents. The nearest snapshots before and after it do, or else the disk as it is now. */
function Diff({ event, path }: { event: TimelineEvent; path: string }) {
  const diff = useOnce(["diff", event.hash, path], async (call) => {
    const machine = berth.machines.ref(event.machineId ?? "");
    const from = textIn(event, "snapshotId");
    const until = textIn(event, "until") ?? event.time;
    const snapshots = await machine.snapshots(call).toArray();
    const to = snapshots.find(({ createdAt, id }) => createdAt >= until && id !== from);
    const nameOf = (id: string) => {
      const { name, createdAt } = snapshots.find((each) => each.id === id) ?? {};
      return name ?? (createdAt ? `the snapshot of ${day(createdAt)}, ${clock(createdAt)}` : id);
    };
    const [change] = await first(1, machine.diff({ from: from ?? ":image", to, path, patch: true, ...call }));
    return { patch: change?.patch, span: `From ${from ? nameOf(from) : "the image"} to ${to ? nameOf(to.id) : "now"}` };
  });
  return (
    <Loaded query={diff}>
      {({ patch, span }) => (
        <>
          {patch && <Patch text={patch} />}
          <p className="note small">
            {span}
            {patch ? "." : ", its text is the same."}
          </p>
        </>
      )}
    </Loaded>
  );
}

export function Changes({ event }: { event: TimelineEvent }) {
  type Directory = { path: string } & Record<Change["change"], number>;
  return (
    <ul className="changes">
      {listIn<Change>(event, "files").map(({ path, change }) => (
        <li key={path}>
          <Fold
            line={
              <>
                {MARKS[change]} <Line mono text={path} />
              </>
            }
          >
            <Diff event={event} path={path} />
          </Fold>
        </li>
      ))}
      {listIn<Directory>(event, "directories").map(({ path, added, changed, deleted }) => (
        <li key={path} className="fold">
          {MARKS.changed} <Line mono text={`${path}/…`} />
          <span className="muted small">{`${added} added, ${changed} changed, ${deleted} deleted`}</span>
        </li>
      ))}
    </ul>
  );
}
