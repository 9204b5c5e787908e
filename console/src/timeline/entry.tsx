import type { TimelineEvent } from "@berth/sdk";
import {
  BookmarkIcon,
  BroadcastIcon,
  BrowserIcon,
  CircleSlashIcon,
  DeviceCameraIcon,
  DeviceDesktopIcon,
  DotIcon,
  FileDiffIcon,
  GlobeIcon,
  type Icon,
  KeyIcon,
  LightBulbIcon,
  LockIcon,
  PaperAirplaneIcon,
  RepoForkedIcon,
  ServerIcon,
  TasklistIcon,
  TerminalIcon,
} from "@primer/octicons-react";
import { Link } from "@tanstack/react-router";
import { memo } from "react";
import { berth } from "../api/client.ts";
import { EVERY, useLive } from "../api/queries.ts";
import { capital, clock } from "../format.ts";
import { Request } from "../inbox/effect.tsx";
import { forkFrom } from "../machines/create.tsx";
import { Button } from "../ui/button.tsx";
import { Fold } from "../ui/fold.tsx";
import { MachineLink } from "../ui/links.tsx";
import { Loaded } from "../ui/states.tsx";
import { Block, Line, type Tone } from "../ui/text.tsx";
import { Changes } from "./changes.tsx";
import { CommandEntry, endOf } from "./command.tsx";
import { type Entry, isCommand, listIn, numberIn, textIn } from "./story.ts";

/** By kind, or else by its first word. */
const MARKS: Record<string, [Icon, Tone]> = {
  command: [TerminalIcon, "muted"],
  machine: [ServerIcon, "muted"],
  "machine.failed": [ServerIcon, "bad"],
  snapshot: [DeviceCameraIcon, "accent"],
  checkpoint: [BookmarkIcon, "accent"],
  decision: [LightBulbIcon, "accent"],
  task: [TasklistIcon, "accent"],
  file: [FileDiffIcon, "muted"],
  network: [GlobeIcon, "muted"],
  "network.denied": [CircleSlashIcon, "bad"],
  effect: [PaperAirplaneIcon, "muted"],
  "effect.held": [PaperAirplaneIcon, "warn"],
  "effect.sent": [PaperAirplaneIcon, "good"],
  service: [BroadcastIcon, "muted"],
  preview: [BrowserIcon, "muted"],
  secret: [LockIcon, "muted"],
  key: [KeyIcon, "muted"],
  desktop: [DeviceDesktopIcon, "muted"],
};

const CAUSES: Record<string, string> = { request: "", schedule: " on schedule", command: " before a command" };

/** Where the summary, which is made for a terminal, leads with ids. */
const SENTENCES: Record<string, (event: TimelineEvent) => string> = {
  "machine.created": (event) =>
    textIn(event, "forkedFrom") ? `Created ${textIn(event, "name")} as a fork` : capital(event.summary),
  "preview.opened": (event) => `Made a link to port ${numberIn(event, "port")} (${textIn(event, "access")})`,
  "service.added": (event) => `Added the service ${textIn(event, "name")}`,
  "snapshot.taken": (event) => {
    const [name, cause = "request"] = [textIn(event, "name"), textIn(event, "cause")];
    return `Took ${name ? `the snapshot ${name}` : "a snapshot"}${CAUSES[cause] ?? ` for a ${cause}`}`;
  },
  "checkpoint.saved": (event) => `Checkpoint ${numberIn(event, "version")}: ${textIn(event, "note") ?? "saved"}`,
  "decision.made": (event) => `Decided: ${textIn(event, "text")}`,
  "task.started": (event) => `New task: ${textIn(event, "prompt") ?? "no prompt"}`,
};

const sentenceOf = (event: TimelineEvent): string =>
  SENTENCES[event.kind]?.(event) ?? capital(event.summary.replace(/, e-\w{16}$/, ""));

function EffectRequest({ id }: { id: string }) {
  const effect = useLive(["effects", id], (call) => berth.effects.get(id, call), EVERY.never);
  return <Loaded query={effect}>{(found) => <Request effect={found} />}</Loaded>;
}

function Details({ event }: { event: TimelineEvent }) {
  const { kind, machineId } = event;
  const effectId = textIn(event, "effectId");
  if (kind === "file.changed") return <Changes event={event} />;
  if (effectId) return <EffectRequest id={effectId} />;
  if (kind === "task.started") return <Block prose text={textIn(event, "prompt") ?? ""} />;
  if (kind === "decision.made") {
    const rejected = listIn<string>(event, "rejected").map((text) => `Turned down: ${text}`);
    return <Block prose text={[textIn(event, "why"), ...rejected].join("\n")} />;
  }
  return (
    <>
      <Block text={JSON.stringify(event.data, null, 2)} />
      <p className="note small row">
        <Line text={`${kind}, by ${event.actor}`} />
        {kind === "network.denied" && machineId && (
          <Link to="/machines/$machine/network" params={{ machine: machineId }} className="link">
            Review its denials
          </Link>
        )}
      </p>
    </>
  );
}

function ForkHere({ event }: { event: TimelineEvent }) {
  const id = textIn(event, "snapshotId");
  if (event.kind !== "snapshot.taken" || !id) return null;
  // It may have expired, which is better learnt before the form is filled in.
  const run = () => berth.snapshots.get(id).then(() => forkFrom(id, event.taskId));
  return (
    <Button look="quiet" icon={RepoForkedIcon} needs="operate" run={run}>
      Fork from here
    </Button>
  );
}

interface Props {
  entry: Entry;
  namesMachine: boolean;
  isFiltered: boolean;
}

function Item({ entry, namesMachine, isFiltered }: Props) {
  const { event } = entry;
  const [Glyph, tone] = MARKS[event.kind] ?? MARKS[event.kind.split(".")[0] ?? ""] ?? [DotIcon, "muted"];
  const hasFailed = Boolean(numberIn(endOf(entry), "exitCode"));
  const line = (
    <span className={`clip aside ${tone === "muted" ? "muted" : ""}`}>
      <Line text={sentenceOf(event)} />
    </span>
  );
  return (
    <li className="entry">
      <time dateTime={event.time}>{clock(event.time)}</time>
      {namesMachine && (
        <span className="who">
          {event.machineId && <MachineLink id={event.machineId} name={event.machineName ?? event.machineId} />}
        </span>
      )}
      <span className={`mark ${hasFailed ? "bad" : tone}`}>
        <Glyph size={12} />
      </span>
      <div>
        {isCommand(event) ? (
          <CommandEntry entry={entry} isFiltered={isFiltered} />
        ) : (
          <Fold line={line}>
            <Details event={event} />
          </Fold>
        )}
        <ForkHere event={event} />
      </div>
    </li>
  );
}

/** An event never changes, so an entry is drawn again only when it gains a part. */
export const StoryEntry = memo(
  Item,
  (a, b) => a.entry.event === b.entry.event && a.entry.parts.length === b.entry.parts.length,
);
