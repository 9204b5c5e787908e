import { handle } from "./handle.ts";
import { type OnceOptions, runOnce } from "./once.ts";
import type {
  Attempt,
  AttemptReport,
  Brief,
  Checkpoint,
  CheckpointSettings,
  Decision,
  DecisionSettings,
  OnceRun,
  TaskInfo,
  TaskState,
} from "./types/tasks.ts";
import type { CallOptions, Listing, ShortList } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { shortList } from "./wire/short-list.ts";

export interface Checkpoints {
  /**
   * Saves the plan and its progress, as any JSON.
   *
   * @example
   * const last = await task.checkpoints.get<{ step: number }>();
   * await task.checkpoints.save({ step: 2 }, { ifVersion: last?.version ?? 0, snapshot: true });
   */
  save<Data>(data: Data, options?: CheckpointSettings & CallOptions): Promise<Checkpoint<Data>>;
  /** The last one, or null if there is none. With `version`, that one. */
  get<Data = unknown>(options?: { version?: number } & CallOptions): Promise<Checkpoint<Data> | null>;
  /** Of every branch, newest first. */
  list(options?: CallOptions): Listing<Omit<Checkpoint, "data">>;
}

/** An agent's memory, which outlives its machines. */
export interface TaskRef {
  readonly checkpoints: Checkpoints;
  /** Fetches its fields. */
  refresh(options?: CallOptions): Promise<Task>;
  update(changes: { prompt: string } & CallOptions): Promise<Task>;
  /** Marks it as ended. All that it holds is kept, and `machines.create({ task })` opens it again. */
  end(options?: { outcome?: string } & CallOptions): Promise<Task>;
  /** Deletes it and all that it holds. No machine may have it. */
  delete(options?: CallOptions): Promise<void>;
  decide(text: string, options: DecisionSettings & CallOptions): Promise<Decision>;
  /** Oldest first. */
  decisions(options?: CallOptions): Listing<Decision>;
  /** Earlier commands and how they ended, in any machine of the task. The best match comes first. */
  tried(query?: string, options?: { failed?: boolean; limit?: number } & CallOptions): ShortList<Attempt>;
  /** Where it stands, as text for a model, within `budget` tokens (2,000 by default). */
  brief(options?: { budget?: number } & CallOptions): Promise<Brief>;
  /**
   * Runs `work` once in the task, whoever asks. Every asker gets its result, as it comes back from JSON, and one that
   * comes while it runs waits. If it threw, later askers get `once_failed`; if its asker died, `outcome_unknown`.
   *
   * @example
   * const { url } = await task.once("open-pr", () => openPullRequest());
   */
  once<Result>(key: string, work: () => Result | Promise<Result>, options?: OnceOptions): Promise<Result>;
  /** What was run under a key, by `once` or by a command. Oldest first. */
  keys(options?: CallOptions): Listing<OnceRun>;
  /** Says that a key's work was `done` after all, or frees the key for a `retry`. */
  settle(key: string, as: "done" | "retry", options?: { result?: unknown } & CallOptions): Promise<void>;
}

export interface Task extends Readonly<TaskInfo>, TaskRef {}

/** Whichever task is the machine's current one at each call, with the machine's own branch of checkpoints. */
export interface MachineTask extends TaskRef {
  /** Gives the machine a new task. */
  start(options?: { prompt?: string } & CallOptions): Promise<Task>;
  /** Tells it of a command that Berth did not start, for `tried`, the brief and the timeline. */
  report(attempt: AttemptReport & CallOptions): Promise<void>;
}

export interface Tasks {
  /** By id, or by a machine that has it. Inside a machine, `self` is that machine. */
  get(task: string, options?: CallOptions): Promise<Task>;
  /** The same, without asking the server. */
  ref(task: string): TaskRef;
  /** Newest first. */
  list(filter?: { state?: TaskState; machine?: string } & CallOptions): Listing<Task>;
}

const taskFrom = (api: Api, info: TaskInfo): Task => handle(info, taskRef(api, info.id));

function taskRef(api: Api, task: string): TaskRef {
  const params = { task };
  return {
    checkpoints: {
      save: (data, { signal, ...settings } = {}) =>
        api.json("saveCheckpoint", { params, json: { data, ...settings }, signal }),
      get: async <Data>({ signal, ...query }: { version?: number } & CallOptions = {}) =>
        (await api.json<{ checkpoint: Checkpoint<Data> | null }>("getCheckpoint", { params, query, signal }))
          .checkpoint,
      list: ({ signal } = {}) => api.list("listCheckpoints", { params, signal }),
    },
    refresh: async ({ signal } = {}) => taskFrom(api, await api.json("getTask", { params, signal })),
    update: async ({ signal, ...json }) => taskFrom(api, await api.json("updateTask", { params, json, signal })),
    end: async ({ signal, ...json } = {}) => taskFrom(api, await api.json("endTask", { params, json, signal })),
    delete: ({ signal } = {}) => api.json("deleteTask", { params, signal }),
    decide: (text, { signal, ...settings }) => api.json("decide", { params, json: { text, ...settings }, signal }),
    decisions: ({ signal } = {}) => api.list("listDecisions", { params, signal }),
    tried: (query, { signal, ...filter } = {}) =>
      shortList(api.json("searchAttempts", { params, query: { query, ...filter }, signal })),
    brief: ({ signal, ...query } = {}) => api.json("getBrief", { params, query, signal }),
    once: <Result>(key: string, work: () => Result | Promise<Result>, options?: OnceOptions) =>
      runOnce(api, task, key, work, options) as Promise<Result>,
    keys: ({ signal } = {}) => api.list("listOnceRuns", { params, signal }),
    settle: (key, as, { result, signal } = {}) => api.json("settleOnce", { params, json: { key, as, result }, signal }),
  };
}

export function machineTask(api: Api, machine: string): MachineTask {
  return {
    ...taskRef(api, machine),
    report: ({ signal, ...json }) => api.json("reportAttempt", { params: { machine }, json, signal }),
    start: async ({ signal, ...json } = {}) =>
      taskFrom(api, await api.json("startTask", { params: { machine }, json, signal })),
  };
}

export function tasksOf(api: Api): Tasks {
  return {
    get: (task, options) => taskRef(api, task).refresh(options),
    ref: (task) => taskRef(api, task),
    list: ({ signal, ...query } = {}) =>
      api.list("listTasks", { query, signal }, (info: TaskInfo) => taskFrom(api, info)),
  };
}
