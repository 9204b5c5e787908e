import type { TimelineEvent, TimelineFilter, TimelineScope } from "@berth/sdk";
import { HistoryIcon, SortAscIcon, SortDescIcon } from "@primer/octicons-react";
import { useEffect, useState } from "react";
import { useMachine } from "../machines/current.ts";
import { Button } from "../ui/button.tsx";
import { Choice, Filter } from "../ui/fields.tsx";
import { arrowsMoveAmong } from "../ui/keys.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { StoryEntry } from "./entry.tsx";
import { useEvents } from "./events.ts";
import { tellStory, worthTelling } from "./story.ts";

const VIEWS = {
  story: {},
  failures: { failed: true },
  files: { kind: "file" },
  network: { kind: ["network", "secret", "effect"] },
  snapshots: { kind: ["snapshot", "checkpoint"] },
  everything: {},
} satisfies Record<string, TimelineFilter>;
type View = keyof typeof VIEWS;

const dateOf = (time: string) => new Date(time).toLocaleDateString(undefined, { dateStyle: "full" });

function useSettled(text: string): string {
  const [settled, settle] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => settle(text), 250);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

export function Timeline({ scope }: { scope: TimelineScope }) {
  const [typed, setTyped] = useState("");
  const [view, setView] = useState<View>("story");
  const [newestFirst, setNewestFirst] = useState(true);
  const search = useSettled(typed.trim()) || undefined;
  const events = useEvents({ ...scope, ...VIEWS[view], search });
  const { loadOlder } = events;

  function story(all: TimelineEvent[]) {
    const entries = view === "story" && !search ? worthTelling(tellStory(all)) : tellStory(all);
    if (entries.length === 0 && !loadOlder) {
      return (
        <Empty icon={HistoryIcon} title={search ? "No event has these words" : "Nothing of this kind has happened"}>
          {search
            ? "A search matches whole words, in commands, output and paths."
            : "Events appear here as they happen."}
        </Empty>
      );
    }
    const days = Map.groupBy(newestFirst ? entries.reverse() : entries, ({ event }) => dateOf(event.time));
    const older = loadOlder && <Button run={() => loadOlder({ throwOnError: true })}>Load older events</Button>;
    return (
      <div className="card story" onKeyDown={arrowsMoveAmong(".opens")}>
        {!newestFirst && older}
        {[...days].map(([date, ofDay]) => (
          <section key={date}>
            <h3>{date}</h3>
            <ol>
              {ofDay.map((entry) => (
                <StoryEntry
                  key={entry.event.cursor}
                  entry={entry}
                  namesMachine={!scope.machine}
                  isFiltered={Boolean(search)}
                />
              ))}
            </ol>
          </section>
        ))}
        {newestFirst && older}
      </div>
    );
  }

  return (
    <section>
      <div className="row between wrap heading">
        <Filter label="Search commands, output and paths" value={typed} onChange={setTyped} />
        <div className="row wrap">
          <Choice label="Show" options={Object.keys(VIEWS) as View[]} value={view} onChange={setView} />
          <Button icon={newestFirst ? SortDescIcon : SortAscIcon} run={() => setNewestFirst(!newestFirst)}>
            {newestFirst ? "Newest first" : "Oldest first"}
          </Button>
        </div>
      </div>
      <Loaded query={events}>{story}</Loaded>
    </section>
  );
}

export const TimelineTab = () => <Timeline scope={{ machine: useMachine().id }} />;

export function TimelinePage() {
  return (
    <Page title="Timeline" about="All that has happened in this project. No machine can change the record.">
      <Timeline scope={{}} />
    </Page>
  );
}
