import type { TimelineEvent } from "@berth/sdk";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { berth } from "../api/client.ts";
import { count, formatDuration } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { Fold } from "../ui/fold.tsx";
import { Output, readTail, TAIL_BYTES, type Tail } from "../ui/output.tsx";
import { Loaded } from "../ui/states.tsx";
import { Block, Line, Tag } from "../ui/text.tsx";
import { Changes } from "./changes.tsx";
import { type Entry, listIn, numberIn, textIn } from "./story.ts";

export function Outcome({ state, exitCode }: { state: string; exitCode?: number | null }) {
  if (state === "running") return <Tag tone="accent">running</Tag>;
  if (typeof exitCode !== "number") return <Tag tone="warn">interrupted</Tag>;
  return <Tag tone={exitCode === 0 ? "good" : "bad"}>exit {exitCode}</Tag>;
}

/** Reading a log wakes nothing. `size` is known once the command has ended. */
function Log({ id, size }: { id: string; size?: number }) {
  const log = useQuery({
    queryKey: ["output", id],
    async queryFn({ client, queryKey, signal }) {
      const start = { bytes: new Uint8Array(), cursor: Math.max(0, (size ?? 0) - TAIL_BYTES) };
      const before = client.getQueryData<Tail>(queryKey) ?? start;
      const command = await berth.commands.get(id, { signal });
      return readTail(command.output({ cursor: before.cursor, follow: false, signal }), before);
    },
    refetchInterval: size === undefined && 1000,
    gcTime: 0,
  });
  return <Loaded query={log}>{(tail) => <Output tail={tail} />}</Loaded>;
}

function Printed({ id, end }: { id: string; end: TimelineEvent | undefined }) {
  const [wantsLog, setWantsLog] = useState(false);
  if (!end || wantsLog) return <Log id={id} size={numberIn(end, "outputBytes")} />;
  const [output, omitted] = [textIn(end, "output"), textIn(end, "outputOmitted")];
  if (!output) return <p className="note">{omitted ? `Its output is left out: ${omitted}.` : "No output."}</p>;
  return (
    <>
      <Block text={output} />
      {omitted && (
        <p className="note row">
          The middle is left out. <Button run={() => setWantsLog(true)}>Read more from its log</Button>
        </p>
      )}
    </>
  );
}

export const endOf = ({ event, parts }: Entry): TimelineEvent | undefined =>
  [event, ...parts].find(({ kind }) => kind === "command.ended");

/** `isFiltered` means that a command's end may exist without being among the events. */
export function CommandEntry({ entry, isFiltered }: { entry: Entry; isFiltered: boolean }) {
  const { event, parts } = entry;
  const end = endOf(entry);
  const command = textIn(event, "command") ?? "";
  const changes = parts.filter(({ kind }) => kind === "file.changed");
  const changed = changes
    .flatMap((each) => ["added", "changed", "deleted"].map((how) => numberIn(each, how) ?? 0))
    .reduce((sum, amount) => sum + amount, 0);
  const programs = new Set(
    parts.flatMap((part) => listIn<{ path: string }>(part, "programs")).map(({ path }) => path.split("/").at(-1)),
  );
  const notes = [
    textIn(end, "reason"),
    `Run by ${event.kind === "command.started" ? `${event.actor} as ` : ""}${textIn(event, "user")}`,
    textIn(event, "cwd") && `in ${textIn(event, "cwd")}`,
    programs.size > 0 && `started ${[...programs].join(", ")}`,
  ];
  const line = (
    <>
      <Line mono text={command} />
      <span className="muted clip aside">
        <Line text={textIn(event, "why") ?? ""} />
      </span>
      {changed > 0 && <Tag>{count(changed, "file")}</Tag>}
      {end && <span className="muted small">{formatDuration((numberIn(end, "durationMs") ?? 0) / 1000)}</span>}
      {(end || !isFiltered) && <Outcome state={end ? "ended" : "running"} exitCode={numberIn(end, "exitCode")} />}
    </>
  );
  return (
    <Fold line={line}>
      {(command.length > 72 || command.includes("\n")) && <Block text={`$ ${command}`} />}
      <Printed id={textIn(event, "commandId") ?? ""} end={end} />
      {changes.map((each) => (
        <Changes key={each.cursor} event={each} />
      ))}
      <p className="note small whole">
        <Line text={notes.filter(Boolean).join(" · ")} />
      </p>
    </Fold>
  );
}
