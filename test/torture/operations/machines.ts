import type { Machine, MachineState } from "@berth/sdk";
import { type Disk, emptyDisk, type Model, type Settings, type Subject, VOLUME } from "../model.ts";
import { checkFiles, checkState, type Viewer } from "../probes.ts";
import type { Context, Operation } from "./context.ts";

const MACHINES_EACH = 2;

type Owner = Pick<Context, "berth" | "rig" | "model" | "own" | "token">;

export const tagged = (tag: string) => ({ labels: { tag }, env: { TAG: tag } });

export const shopRules = ({ rig }: Viewer) => ({ allow: [rig.shop], writes: "once" as const });

export function adopt(model: Model, { id, name, taskId }: Machine, settings: Settings, disk: Disk): Subject {
  const { tag, hasService, mayRead, checkpoint } = settings;
  const subject: Subject = {
    id,
    name,
    taskId,
    tag,
    hasService,
    mayRead,
    checkpoint,
    disk: structuredClone(disk),
    state: "running",
    isCommon: false,
    upsetAt: 0,
    answeredAt: 0,
  };
  model.machines.add(subject);
  return subject;
}

export async function create(owner: Omit<Owner, "own">, { withVolume = false } = {}): Promise<Subject> {
  const { berth, model, token } = owner;
  const mounts = withVolume ? [`${VOLUME.name}:${VOLUME.path}`] : undefined;
  const made = await berth.machines.create({ name: token, mounts, ...tagged(token), ...shopRules(owner) });
  return adopt(model, made, { tag: token, hasService: false, mayRead: false }, emptyDisk());
}

/** For work that ends the machine's boot, and so its commands. */
export async function stopping<T>(subject: Subject, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } finally {
    subject.upsetAt = performance.now();
  }
}

async function remove(owner: Owner, subject: Subject): Promise<void> {
  // The audit will not see this disk. One at rest is not woken for it, so that such machines are deleted too.
  if (subject.state === "running") await checkFiles(owner, subject);
  await stopping(subject, () => owner.berth.machines.ref(subject.id).delete());
  owner.model.machines.delete(subject);
  owner.own.machines.splice(owner.own.machines.indexOf(subject), 1);
}

/** Deletes the oldest but the step's own machine, until one more is allowed. */
export async function makeRoom(context: Context): Promise<void> {
  const others = context.own.machines.filter((each) => each !== context.subject);
  for (const subject of others.slice(0, Math.max(0, others.length + 2 - MACHINES_EACH))) await remove(context, subject);
}

async function moveTo(context: Context, state: MachineState, work: () => Promise<unknown>): Promise<void> {
  await work();
  context.subject.state = state;
  await checkState(context, context.subject);
}

async function sleep(context: Context): Promise<void> {
  const { machine, subject } = context;
  if (subject.state !== "running") await machine.resume();
  await moveTo(context, "asleep", () => machine.sleep());
}

const archive = (context: Context): Promise<void> =>
  moveTo(context, "archived", () => stopping(context.subject, () => context.machine.archive()));

async function resume(context: Context): Promise<void> {
  await moveTo(context, "running", () => context.machine.resume());
  await checkFiles(context, context.subject);
}

export const MACHINES: Record<string, Operation> = {
  create: {
    weight: 2,
    async run(context) {
      await makeRoom(context);
      context.own.machines.push(await create(context, { withVolume: context.dice(4) === 0 }));
    },
  },
  delete: { weight: 1, run: (context) => remove(context, context.subject) },
  sleep: { weight: 2, run: sleep },
  wake: { weight: 1, run: (context) => sleep(context).then(() => resume(context)) },
  archive: { weight: 1, run: archive },
  resume: { weight: 1, run: (context) => archive(context).then(() => resume(context)) },
  restart: {
    weight: 1,
    async run(context) {
      await moveTo(context, "running", () => stopping(context.subject, () => context.machine.restart()));
      await checkFiles(context, context.subject);
    },
  },
  "stop a machine in use": {
    weight: 2,
    on: "common",
    async run({ machine, subject, dice }) {
      const way = dice(3);
      if (way > 0) return stopping(subject, () => (way === 1 ? machine.archive() : machine.restart()));
      await machine.sleep().catch((error: { code?: string }) => {
        // Another client has archived it.
        if (error.code !== "machine_not_running") throw error;
      });
      // A command that was frozen would wait for this.
      return machine.resume();
    },
  },
};
