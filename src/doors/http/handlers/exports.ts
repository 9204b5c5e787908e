import { exportRoutes } from "../../../contract/api/exports.ts";
import { exportMachine } from "../../../core/exports/export.ts";
import { importMachine } from "../../../core/exports/import.ts";
import { implement } from "../endpoint.ts";

export const exportsAndImports = implement(exportRoutes, {
  exportMachine: ({ core, caller, params, signal }) => exportMachine(core, caller, params.machine, signal),
  importMachine: ({ core, caller, query, body, signal }) =>
    importMachine(core, caller, { name: query.name, file: body }, signal),
});
