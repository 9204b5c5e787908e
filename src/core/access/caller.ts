import { Scope } from "../../contract/api/access.ts";
import { BerthError } from "../../contract/errors.ts";
import { type IdKind, newId } from "../ids.ts";

/** Who asks, by whichever door. Every operation checks its scope, and looks only inside its project. */
export interface Caller {
  projectId: string;
  scope: Scope;
  /** It may also manage projects and the host's storage. */
  operator: boolean;
  /** For the record: `key:NAME`, `machine:ID`, `root` or `berth`. */
  actor: string;
  keyId?: string;
  /** The request came with this session of the console, which stands in for the key or for root. */
  sessionHash?: string;
  /** The request came from inside this machine. */
  machineId?: string;
  /** The same for each retry of one request. */
  requestId?: string;
}

/** Berth itself, acting on a timer or a setting. */
export function system(projectId: string): Caller {
  return { projectId, scope: "operate", operator: false, actor: "berth" };
}

export function requireScope(caller: Caller, needed: Scope): void {
  if (Scope.options.indexOf(caller.scope) >= Scope.options.indexOf(needed)) return;
  throw new BerthError("forbidden", `this needs a key with the ${needed} scope, and this one has ${caller.scope}`, {
    hint: `berth key create --scope ${needed}`,
  });
}

export function requireOperator(caller: Caller, needed: Scope = "admin"): void {
  if (caller.operator) return requireScope(caller, needed);
  throw new BerthError("forbidden", "only the host's operator may do this", {
    hint: "run it with sudo on the server's host, or with the key in admin.key",
  });
}

/** An id for something that this request makes. `part` tells several of one kind apart. */
export function idFor(caller: Caller, kind: IdKind, part: string | number = ""): string {
  return newId(kind, caller.requestId && `${caller.requestId} ${part}`);
}
