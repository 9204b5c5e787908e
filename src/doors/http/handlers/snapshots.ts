import { snapshotRoutes } from "../../../contract/api/snapshots.ts";
import { deleteSnapshot } from "../../../core/snapshots/delete.ts";
import { forkMachine } from "../../../core/snapshots/fork.ts";
import { getLineage, getSnapshot, listSnapshots } from "../../../core/snapshots/inspect.ts";
import { rollbackMachine } from "../../../core/snapshots/rollback.ts";
import { createSnapshot } from "../../../core/snapshots/take.ts";
import { implement } from "../endpoint.ts";

export const snapshots = implement(snapshotRoutes, {
  createSnapshot: ({ core, caller, params, body }) => createSnapshot(core, caller, params.machine, body),
  listSnapshots: ({ core, caller, query }) => listSnapshots(core, caller, query),
  getSnapshot: ({ core, caller, params }) => getSnapshot(core, caller, params.snapshot),
  deleteSnapshot: ({ core, caller, params }) => deleteSnapshot(core, caller, params.snapshot),
  forkMachine: ({ core, caller, params, body }) => forkMachine(core, caller, params.machine, body),
  rollbackMachine: ({ core, caller, params, body }) => rollbackMachine(core, caller, params.machine, body),
  getLineage: ({ core, caller, query }) => getLineage(core, caller, query.machine),
});
