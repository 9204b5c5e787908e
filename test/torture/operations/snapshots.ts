import assert from "node:assert/strict";
import { ABSENT, differences, type Saved } from "../model.ts";
import { pick } from "../plan.ts";
import { checkFiles, checkSnapshot, filesInSnapshot } from "../probes.ts";
import { leaveMark, MARK } from "./commands.ts";
import type { Context, Operation } from "./context.ts";
import { adopt, makeRoom, shopRules, stopping } from "./machines.ts";

const SNAPSHOTS_EACH = 3;

async function removeSnapshot({ berth, model, own }: Context, saved: Saved): Promise<void> {
  await berth.snapshots.delete(saved.id);
  model.snapshots.delete(saved);
  own.snapshots.splice(own.snapshots.indexOf(saved), 1);
}

export async function takeSnapshot(context: Context): Promise<Saved> {
  const { machine, subject, token, model, own } = context;
  const [oldest] = own.snapshots;
  if (oldest && own.snapshots.length >= SNAPSHOTS_EACH) await removeSnapshot(context, oldest);
  const { id } = await machine.snapshot(token);
  const saved = { id, disk: structuredClone(subject.disk), tag: subject.tag, hasService: subject.hasService };
  model.snapshots.add(saved);
  own.snapshots.push(saved);
  await checkSnapshot(context, saved);
  return saved;
}

const anySnapshot = async (context: Context): Promise<Saved> =>
  pick(context.dice, context.own.snapshots) ?? takeSnapshot(context);

export async function rollBack(context: Context, to: Saved): Promise<void> {
  const { machine, subject } = context;
  const before = subject.disk;
  const { undo } = await stopping(subject, () => machine.rollback(to.id));
  subject.disk = structuredClone(to.disk);
  if (subject.state === "asleep") subject.state = "running";
  assert(undo, "a rollback kept nothing to undo it with");
  await checkSnapshot(context, { id: undo.id, disk: before });
  if (subject.state === "running") await checkFiles(context, subject);
}

export const SNAPSHOTS: Record<string, Operation> = {
  snapshot: { weight: 2, run: takeSnapshot },
  "delete a snapshot": { weight: 1, run: async (context) => removeSnapshot(context, await anySnapshot(context)) },

  rollback: {
    weight: 2,
    async run(context) {
      const to = await anySnapshot(context);
      // So that there is something to take back.
      if (context.subject.state === "running") await leaveMark(context);
      await rollBack(context, to);
    },
  },

  fork: {
    weight: 2,
    async run(context) {
      const { machine, subject, model, own, token } = context;
      await makeRoom(context);
      for (const made of await machine.fork({ name: token })) {
        const fork = adopt(model, made, subject, subject.disk);
        own.machines.push(fork);
        await checkFiles(context, fork);
      }
    },
  },

  "create from a snapshot": {
    weight: 1,
    async run(context) {
      const { berth, model, own, token } = context;
      const { id, disk, tag, hasService } = await anySnapshot(context);
      await makeRoom(context);
      const made = await berth.machines.create({ name: token, from: id, labels: { tag }, ...shopRules(context) });
      const subject = adopt(model, made, { tag, hasService, mayRead: false }, disk);
      own.machines.push(subject);
      await checkFiles(context, subject);
    },
  },

  "snapshot a machine in use": {
    weight: 1,
    on: "common",
    async run(context) {
      const { berth, machine, subject } = context;
      // Others write meanwhile, so only what is written once, and was acknowledged before, is certain.
      const files = new Map(
        subject.disk.files.entries().filter(([name, digests]) => name.startsWith(MARK) && !digests.includes(ABSENT)),
      );
      const { id } = await machine.snapshot();
      const found = (await filesInSnapshot(context, id)).entries().filter(([name]) => files.has(name));
      const wrong = differences({ files, keys: new Map() }, new Map(found));
      assert(wrong.length === 0, `in snapshot ${id}, ${wrong.join(", ")}`);
      await berth.snapshots.delete(id);
    },
  },
};
