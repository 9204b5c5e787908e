import { setImmediate } from "node:timers/promises";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { cursorOf, mapPage, toPage } from "../pages.ts";
import { findSandbox, presentSandbox, type Sandbox, type SandboxRow, sandboxesIn } from "./rows.ts";

const ROWS_AT_ONCE = 200;

export interface SandboxQuery extends PageQuery {
  metadata?: Record<string, string> | undefined;
  paused?: boolean | undefined;
  template?: string | undefined;
  createdAfter?: number | undefined;
  order: "asc" | "desc";
}

export async function getSandbox(core: Core, caller: Caller, id: string): Promise<Sandbox> {
  return presentSandbox(await findSandbox(core, caller, id, "read"));
}

export async function listSandboxes(core: Core, caller: Caller, query: SandboxQuery): Promise<Page<Sandbox>> {
  const { paused, template, order } = query;
  const candidates = sandboxesIn(core.db)
    .where((where) => where.and({ projectId: caller.projectId, ...(template && { template }) }))
    .where("createdAt", ">", query.createdAfter ?? 0)
    .$if(paused !== undefined, (all) => all.where("desired", paused ? "!=" : "=", "running"))
    .orderBy("seq", order)
    .limit(ROWS_AT_ONCE);
  // Metadata may have any key, which no portable JSON path can name.
  const matches = (row: SandboxRow): boolean => {
    const metadata = fromJson(row.metadata);
    return Object.entries(query.metadata ?? {}).every(([key, value]) => metadata[key] === value);
  };

  const found: SandboxRow[] = [];
  for (let after = cursorOf(query); found.length <= query.limit; await setImmediate()) {
    const rest = after === undefined ? candidates : candidates.where("seq", order === "asc" ? ">" : "<", after);
    const rows = await rest.execute();
    found.push(...rows.filter(matches));
    if (rows.length < ROWS_AT_ONCE) break;
    after = rows.at(-1)?.seq;
  }
  return mapPage(toPage(found, query), presentSandbox);
}
