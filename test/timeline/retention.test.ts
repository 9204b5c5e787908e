import { expect } from "vitest";
import { PATIENCE, testWith } from "../harness/index.ts";

const test = testWith({ database: "postgres", config: { timelineRetention: "1s" } });

test("events expire, what is left verifies, and a cursor that would skip some is refused", async ({ berth }) => {
  const { latestCursor: before } = await berth.timeline.page();
  await berth.keys.create({ name: "brief", scope: "read" });
  const { latestCursor: after } = await berth.timeline.page();
  await expect.poll(() => berth.timeline.verify(), PATIENCE).toMatchObject({ intact: true, events: 0, expired: 2 });
  await expect(berth.timeline.page({ cursor: before })).rejects.toMatchObject({ code: "conflict", field: "cursor" });
  expect(await berth.timeline.page({ cursor: after })).toEqual({ items: [], nextCursor: null, latestCursor: after });
});
