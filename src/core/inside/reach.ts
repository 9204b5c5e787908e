// All that a machine reaches from inside. An operation that is not listed here is refused.
//
// A rule puts ids that it has checked in place of what the machine named. Whatever else is named gets the same refusal
// whether it exists or not.
import type { routeGroups } from "../../contract/api/index.ts";
import type { MachineQuery } from "../../contract/api/machines.ts";
import type { CreateSnapshot, Fork, SnapshotQuery } from "../../contract/api/snapshots.ts";
import type { SaveCheckpoint, TaskQuery } from "../../contract/api/tasks.ts";
import type { TimelineScope } from "../../contract/api/timeline.ts";
import { BerthError } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { type MachineRow, presentMachine } from "../machines/rows.ts";
import { askingMachine, meansSelf } from "./self.ts";
import { checkSnapshot, forkName, forksOf, planSelfFork, requireSelfFork } from "./self-forks.ts";

type Groups = typeof routeGroups;
type Operation = { [Group in keyof Groups]: keyof Groups[Group] }[keyof Groups];

/** Already checked against the operation's schemas. */
interface Request {
  params: Record<string, string>;
  query: unknown;
  body: unknown;
}

type Go = (changes: Partial<Request>) => Promise<unknown>;
type Rule = (asked: Request & { db: Database; self: MachineRow }, go: Go) => Promise<unknown>;

export function notFromInside(what: string): BerthError {
  return new BerthError("forbidden", `from inside a machine, ${what} is out of reach`, {
    hint: "a machine reaches its own task, and with --self-fork its own forks; anything else needs a key, from outside",
  });
}

async function ownFork(db: Database, self: MachineRow, reference = ""): Promise<MachineRow> {
  await requireSelfFork(db, self);
  const forks = await forksOf(db, self);
  const fork = forks.find(({ id, name }) => id === reference || name === forkName(self, reference));
  if (fork) return fork;
  throw notFromInside(`${JSON.stringify(reference.slice(0, 200))}, which is not one of its forks,`);
}

async function selfOrFork(db: Database, self: MachineRow, reference: string | undefined): Promise<MachineRow> {
  if (!meansSelf(self, reference)) return ownFork(db, self, reference);
  await requireSelfFork(db, self);
  return self;
}

/** The task is always seen through a machine, so that it is that machine's branch and name that count. */
async function viewpoint(db: Database, self: MachineRow, reference: string | undefined): Promise<MachineRow> {
  return meansSelf(self, reference) || reference === self.taskId ? self : ownFork(db, self, reference);
}

const ownTask: Rule = async ({ db, self, params }, go) =>
  go({ params: { ...params, task: (await viewpoint(db, self, params.task)).id } });

const onFork: Rule = async ({ db, self, params }, go) =>
  go({ params: { ...params, machine: (await ownFork(db, self, params.machine)).id } });

const ownDesktop: Rule = async ({ db, self, params }, go) =>
  go({ params: { machine: (await viewpoint(db, self, params.machine)).id } });

const onSelfOrFork: Rule = async ({ db, self, params }, go) =>
  go({ params: { ...params, machine: (await selfOrFork(db, self, params.machine)).id } });

const onForksCommand: Rule = async ({ db, self, params }, go) => {
  await requireSelfFork(db, self);
  const command = await db
    .selectFrom("commands")
    .select("machineId")
    .where("id", "=", params.command ?? "")
    .executeTakeFirst();
  if ((await forksOf(db, self)).some(({ id }) => id === command?.machineId)) return go({});
  throw notFromInside("a command that is not in one of its forks");
};

/** What the task ran once is the answer to a repeat, wherever it ran. */
const readingCommand: Rule = async (asked, go) => {
  const run = await asked.db
    .selectFrom("onceRuns")
    .select("id")
    .where((where) => where.and({ taskId: asked.self.taskId, commandId: asked.params.command ?? "" }))
    .executeTakeFirst();
  return run ? go({}) : onForksCommand(asked, go);
};

/** Its own machine stands for its task: the machine's timeline would also tell of tasks that it had before. */
const inOwnTask: Rule = async ({ db, self, query }, go) => {
  const { machine, task, ...rest } = query as TimelineScope;
  const seen = await viewpoint(db, self, machine ?? task ?? self.id);
  return go({ query: { ...rest, ...(seen === self ? { task: self.taskId } : { machine: seen.id }) } });
};

const RULES: Partial<Record<Operation, Rule>> = {
  getTask: ownTask,
  listTasks: ({ self, query }, go) => go({ query: { ...(query as TaskQuery), machine: self.id } }),
  endTask: ownTask,
  async saveCheckpoint({ db, self, params, body }, go) {
    const machine = await viewpoint(db, self, params.task);
    if ((body as SaveCheckpoint).snapshot) await checkSnapshot(db, await selfOrFork(db, self, machine.id));
    return go({ params: { task: machine.id } });
  },
  getCheckpoint: ownTask,
  listCheckpoints: ownTask,
  decide: ownTask,
  listDecisions: ownTask,
  searchAttempts: ownTask,
  reportAttempt: async ({ self, params }, go) => {
    if (meansSelf(self, params.machine)) return go({ params: { machine: self.id } });
    throw notFromInside("a report for another machine");
  },
  getBrief: ownTask,
  claimOnce: ownTask,
  finishOnce: ownTask,
  settleOnce: ownTask,
  listOnceRuns: ownTask,
  listEvents: inOwnTask,
  streamEvents: inOwnTask,
  verifyTimeline: inOwnTask,
  listEffects: inOwnTask,
  // It says only whether a restore may have lost some.
  getLedger: (_asked, go) => go({}),
  async getEffect({ db, self, params }, go) {
    const own = db.selectFrom("effects").select("id").where("taskId", "=", self.taskId);
    if (await own.where("id", "=", params.effect ?? "").executeTakeFirst()) return go({});
    throw notFromInside("an effect that is not its task's");
  },
  getCommand: readingCommand,
  getCommandResult: readingCommand,
  readCommandOutput: readingCommand,

  getDesktop: ownDesktop,
  askForPerson: ownDesktop,
  withdrawDesktopRequest: ownDesktop,

  // The rest needs --self-fork.
  async forkMachine({ db, self, params, body }, go) {
    const parent = await selfOrFork(db, self, params.machine);
    return go({ params: { machine: parent.id }, body: await planSelfFork(db, self, parent, body as Fork) });
  },
  async createSnapshot({ db, self, params, body }, go) {
    const machine = await selfOrFork(db, self, params.machine);
    await checkSnapshot(db, machine, (body as CreateSnapshot).name);
    return go({ params: { machine: machine.id } });
  },
  async listSnapshots({ db, self, query }, go) {
    const { machine = self.id, ...rest } = query as SnapshotQuery;
    return go({ query: { ...rest, machine: (await selfOrFork(db, self, machine)).id } });
  },
  async listMachines({ db, self, query }) {
    await requireSelfFork(db, self);
    const { state, label = [] } = query as MachineQuery;
    const hasLabels = (row: MachineRow): boolean => {
      const present = Object.entries(fromJson(row.labels)).flatMap(([key, value]) => [key, `${key}=${value}`]);
      return label.every((wanted) => present.includes(wanted));
    };
    const rows = (await forksOf(db, self)).filter((row) => (state ?? row.state) === row.state && hasLabels(row));
    return { items: rows.map(presentMachine), nextCursor: null };
  },
  getMachine: onSelfOrFork,
  getMachineUsage: onSelfOrFork,
  deleteMachine: onFork,
  sleepMachine: onFork,
  resumeMachine: onFork,
  exec: onFork,
  startCommand: onFork,
  listCommands: onFork,
  getCommandScreen: onForksCommand,
  writeCommandInput: onForksCommand,
  resizeCommand: onForksCommand,
  signalCommand: onForksCommand,
  killCommand: onForksCommand,
  useBrowser: onFork,
  sendDesktopInput: onFork,
  takeScreenshot: onFork,
  readFile: onFork,
  writeFile: onFork,
  removeFile: onFork,
  statFile: onFork,
  listFiles: onFork,
  makeDirectory: onFork,
  moveFile: onFork,
  readTree: onFork,
  writeTree: onFork,
};

export function isOpenInside(operation: string): operation is Operation {
  return Object.hasOwn(RULES, operation);
}

/** `go` does the operation, with the parts of the request that the rule has replaced. */
export async function answerInside(
  core: Core,
  operation: Operation,
  request: Request & { caller: Caller },
  go: Go,
): Promise<unknown> {
  const rule = RULES[operation];
  if (!rule) throw notFromInside(operation);
  return rule({ ...request, db: core.db, self: await askingMachine(core.db, request.caller.machineId) }, go);
}
