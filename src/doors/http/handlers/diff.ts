import { diffRoutes } from "../../../contract/api/diff.ts";
import { diffMachine, readSnapshotFile } from "../../../core/diff/diff.ts";
import { implement } from "../endpoint.ts";

export const diff = implement(diffRoutes, {
  diffMachine: ({ core, caller, params, query, signal }) => diffMachine(core, caller, params.machine, query, signal),
  readSnapshotFile: ({ core, caller, params, query, signal }) =>
    readSnapshotFile(core, caller, params.snapshot, query.path, signal),
});
