import { hashOf } from "../../contract/timeline/chain.ts";
import { printable } from "../../lib/printable.ts";
import { toJson } from "../../store/json.ts";
import { prepared } from "../../store/prepared.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import type { Caller } from "../access/caller.ts";
import { keepable } from "./content.ts";
import { contentOf } from "./rows.ts";
import { maskFor } from "./secrets.ts";
import { summarise } from "./summary.ts";

export type Author = Pick<Caller, "projectId" | "actor">;

export interface NewEvent {
  /** `noun.verb`. */
  kind: string;
  machineId?: string | undefined;
  /** By default the machine's. */
  taskId?: string | undefined;
  /** Name a command as `commandId`, and a snapshot as `snapshotId`. */
  data?: object;
  /** One line for people. By default it is made from the kind and the data. */
  summary?: string;
}

/** Two records in one transaction must not both follow the same link. */
const lastIn = new WeakMap<Database, Promise<unknown>>();

const livePlace = prepared((db, { machineId }: { machineId: string }) =>
  db.selectFrom("machines").select(["name", "taskId"]).where("id", "=", machineId),
);
const lengthen = prepared((db, chain: Pick<Row<"chains">, "id" | "projectId" | "name" | "createdAt">) =>
  db
    .insertInto("chains")
    .values({ ...chain, length: 1 })
    .onConflict((conflict) => conflict.column("id").doUpdateSet((set) => ({ length: set("chains.length", "+", 1) })))
    .returning("head"),
);
const insertEvent = prepared((db, event: Omit<Row<"events">, "seq">) => db.insertInto("events").values(event));
const setHeads = prepared((db, { head, ...ids }: Record<"head" | "project" | "machine" | "task", string>) =>
  db.updateTable("chains").set({ head }).where("id", "in", Object.values(ids)),
);

/** A machine that is gone is known by its last event. */
async function placeOf(
  db: Database,
  machineId: string,
): Promise<{ name: string | null; taskId: string | null } | undefined> {
  const [live] = await livePlace(db, { machineId });
  if (live) return live;
  const events = db.selectFrom("events").select(["machineName as name", "taskId"]).where("machineId", "=", machineId);
  return events.orderBy("seq", "desc").limit(1).executeTakeFirst();
}

async function append(db: Database, { projectId, actor }: Author, event: NewEvent): Promise<void> {
  const { kind, machineId = null } = event;
  const place = machineId === null ? undefined : await placeOf(db, machineId);
  const [machineName, taskId] = [place?.name ?? null, event.taskId ?? place?.taskId ?? null];
  const mask = await maskFor(db, projectId);
  const data = keepable(event.data ?? {}, mask);

  async function headOf(id: string | null): Promise<string | null> {
    if (id === null) return null;
    const [chain] = await lengthen(db, {
      id,
      projectId,
      name: id === machineId ? machineName : null,
      createdAt: Date.now(),
    });
    return chain?.head ?? null;
  }
  // This locks the project's chain until the commit, so that events are numbered in the order that they become visible.
  const previousInProject = await headOf(projectId);

  const row = {
    projectId,
    machineId,
    machineName,
    taskId,
    time: Date.now(),
    kind,
    actor: printable(mask.apply(actor)),
    summary: summarise(kind, data, event.summary && mask.apply(event.summary)),
    data: toJson(data),
    previousInProject,
    previousInMachine: await headOf(machineId),
    previousInTask: await headOf(taskId),
  };
  const hash = hashOf(contentOf(row));
  await insertEvent(db, { ...row, hash });
  await setHeads(db, { head: hash, project: projectId, machine: machineId ?? projectId, task: taskId ?? projectId });
}

/**
 * Adds an event to the timelines of its project, machine and task, in `db`'s transaction if it is one. Secrets are masked,
 * and large data is cut. What a guest can cause at will goes through `recordRationed` instead.
 */
export function record(db: Database, by: Author, event: NewEvent): Promise<void> {
  if (!db.isTransaction) return db.transaction().execute((transaction) => append(transaction, by, event));
  const recorded = (lastIn.get(db) ?? Promise.resolve()).then(() => append(db, by, event));
  lastIn.set(db, Promise.allSettled([recorded]));
  return recorded;
}
