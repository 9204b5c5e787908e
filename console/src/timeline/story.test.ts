import type { TimelineEvent } from "@berth/sdk";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { tellStory } from "./story.ts";

const id = fc.constantFrom("c-1", "c-2", "c-3");
const event = fc.oneof(
  fc.record({ kind: fc.constantFrom("command.started", "command.ended"), data: fc.record({ commandId: id }) }),
  fc.record({ kind: fc.constant("file.changed"), data: fc.record({ commandIds: fc.array(id) }) }),
  fc.record({ kind: fc.constant("later.kind"), data: fc.dictionary(fc.constant("commandIds"), fc.jsonValue()) }),
) as fc.Arbitrary<unknown> as fc.Arbitrary<TimelineEvent>;

test("a story holds each event once, and each command in one entry, wherever the timeline was cut", async () => {
  await fc.assert(
    fc.property(fc.array(event), (events) => {
      const story = tellStory(events);
      const told = story.flatMap((entry) => [entry.event, ...entry.parts]).map((each) => events.indexOf(each));
      expect(told.toSorted((a, b) => a - b)).toEqual(events.map((_, at) => at));
      const commands = story.flatMap((entry) => entry.event.data.commandId ?? []);
      expect(commands).toEqual([...new Set(events.flatMap(({ data }) => data.commandId ?? []))]);
    }),
    { seed: 11 },
  );
});
