// One user of the SDK, behind a connection that can be broken. A step may fail only in a way that a fault explains.
import { setTimeout as sleep } from "node:timers/promises";
import { Berth, BerthError } from "@berth/sdk";
import { messageOf } from "../../src/lib/system-errors.ts";
import { allEnded, within } from "../../src/lib/waiting.ts";
import type { FaultName, Faults, Relay } from "./faults.ts";
import type { Journal } from "./journal.ts";
import type { Model, Subject } from "./model.ts";
import type { Holdings } from "./operations/context.ts";
import { OPERATIONS } from "./operations/index.ts";
import { create } from "./operations/machines.ts";
import { diceFor, pick, type Step } from "./plan.ts";
import { CommandFailure, checkState } from "./probes.ts";
import { PATIENCE_MS, type Rig } from "./rig.ts";

export interface Scene {
  seed: number;
  rig: Rig;
  model: Model;
  common: Subject;
  faults: Faults;
  journal: Journal;
}

type Try = Step & { tries: number };

/** When a try began, and which machines had been upset since their last answer. */
interface Outset {
  began: number;
  unsettled: Set<Subject>;
}

const wasStruck = ({ faults }: Scene, { began, unsettled }: Outset, subject: Subject): boolean =>
  subject.isCommon || unsettled.has(subject) || Math.max(subject.upsetAt, faults.until.serverDown) > began;

function excuseFor(scene: Scene, outset: Outset, error: unknown): string | undefined {
  const { poolFull, serverDown } = scene.faults.until;
  const code = error instanceof BerthError ? error.code : "";
  if (error instanceof CommandFailure && error.result.state === "interrupted")
    return wasStruck(scene, outset, error.subject) ? "interrupted" : undefined;
  const lacksRoom = ["disk_full", "no_capacity"].includes(code) || /no space left/i.test(messageOf(error));
  if (lacksRoom && poolFull > outset.began) return "refused for want of room";
  // The SDK gives a download five tries, and to it a relay with no server behind it is a download that broke.
  if (code === "connection_failed" && serverDown > outset.began) return "gave up a download";
  return undefined;
}

export function openClient(scene: Scene, name: string, relay: Relay) {
  const { seed, rig, model, faults, journal } = scene;
  const berth = new Berth({
    url: `http://127.0.0.1:${relay.address.port}`,
    apiKey: rig.server.adminKey,
    retry: { outage: PATIENCE_MS / 1000, onRetry: () => journal.count("setbacks", "requests sent again") },
  });
  const own: Holdings = { machines: [], snapshots: [] };

  /** False if a fault got in its way. */
  async function tryStep(step: Try): Promise<boolean> {
    const operation = OPERATIONS[step.operation];
    if (!operation) throw new Error(`there is no operation "${step.operation}"`);
    const dice = diceFor(seed, "step", step.number);
    const token = `${name}-s${step.number}-t${++step.tries}`;
    const unsettled = new Set(own.machines.filter(({ upsetAt, answeredAt }) => upsetAt > answeredAt));
    const outset = { began: performance.now(), unsettled };
    const base = { berth, rig, model, own, dice, token, client: name };
    const isCommon = operation.on === "common" || (operation.on === "either" && dice(3) === 0);

    async function strike(subject: Subject): Promise<void> {
      const { fault } = step;
      if (!fault) return;
      step.fault = undefined;
      await faults.strike(fault.name as FaultName, fault.afterMs, { subject, relay });
      journal.note(token, `fault: ${fault.name}`);
      journal.count("faults", fault.name);
    }

    try {
      if (!isCommon && own.machines.length === 0) own.machines.push(await create({ ...base, token: `${token}-first` }));
      const subject = (isCommon ? undefined : pick(dice, own.machines)) ?? scene.common;
      journal.note(token, `${step.operation}, on ${subject.name} (${subject.id})`);
      const machine = berth.machines.ref(subject.id);
      const context = { ...base, subject, machine, wasStruck: () => wasStruck(scene, outset, subject) };
      await allEnded([strike(subject), operation.run(context)]);
      if (own.machines.includes(subject)) await checkState(context, subject);
      journal.note(token, "done");
      journal.count("operations", step.operation);
      return true;
    } catch (error) {
      const excuse = excuseFor(scene, outset, error);
      if (!excuse) throw error;
      journal.note(token, `${excuse}: ${messageOf(error)}`);
      journal.count("setbacks", excuse);
      for (const subject of own.machines) subject.state = undefined;
      return false;
    }
  }

  /** Each try has a token of its own. A step that is not acknowledged goes to `later`. */
  async function advance(step: Try, later: Try[]): Promise<void> {
    await journal.check(`step ${step.number} (${step.operation})`, async () => {
      const isDone = await within(tryStep(step), PATIENCE_MS);
      if (isDone === undefined) throw new Error(`it took over ${PATIENCE_MS / 1000} s`);
      if (!isDone) later.push(step);
      await faults.afterTry();
    });
  }

  return {
    async take(steps: Iterable<Step>): Promise<void> {
      const later: Try[] = [];
      for (const step of steps) {
        if (journal.isHalted()) return;
        await advance({ ...step, tries: 0 }, later);
        // So that a full pool meets many operations, and not one again and again.
        const again = faults.isPoolFull() || journal.isHalted() ? undefined : later.shift();
        if (again) await advance(again, later);
      }
      for (const step of later) {
        if (journal.isHalted()) return;
        await advance(step, later);
        await sleep(50);
      }
    },
    [Symbol.dispose]: () => berth.close(),
  };
}
