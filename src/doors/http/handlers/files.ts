import { fileRoutes } from "../../../contract/api/files.ts";
import type { Caller } from "../../../core/access/caller.ts";
import type { Core } from "../../../core/core.ts";
import { filesOf } from "../../../core/files/files.ts";
import type { GuestFiles } from "../../../host/interface/guest.ts";
import { implement } from "../endpoint.ts";

function of(call: { core: Core; caller: Caller; params: { machine: string } }): GuestFiles {
  return filesOf(call.core, call.caller, call.params.machine);
}

export const files = implement(fileRoutes, {
  readFile: (call) => of(call).read(call.query, call.signal),
  writeFile: (call) => of(call).write(call.query, call.body, call.signal),
  removeFile: (call) => of(call).remove(call.query),
  statFile: (call) => of(call).stat(call.query),
  listFiles: (call) => of(call).list(call.query),
  makeDirectory: (call) => of(call).makeDirectory(call.body),
  moveFile: (call) => of(call).move(call.body),
  watchFiles: (call) => of(call).watch(call.query, call.signal),
  readTree: (call) => of(call).readTree(call.query, call.signal),
  writeTree: (call) => of(call).writeTree(call.query, call.body, call.signal),
});
