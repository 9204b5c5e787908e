import { timelineRoutes } from "../../../contract/api/timeline.ts";
import { listEvents, streamEvents } from "../../../core/timeline/read.ts";
import { verifyTimeline } from "../../../core/timeline/verify.ts";
import { implement } from "../endpoint.ts";

export const timeline = implement(timelineRoutes, {
  listEvents: ({ core, caller, query }) => listEvents(core, caller, query),
  streamEvents: ({ core, caller, query, signal }) => streamEvents(core, caller, query, signal),
  verifyTimeline: ({ core, caller, query, signal }) => verifyTimeline(core, caller, query, signal),
});
