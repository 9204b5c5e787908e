import assert from "node:assert/strict";
import { attempt } from "../model.ts";
import { pick } from "../plan.ts";
import { checkCheckpoint, shell } from "../probes.ts";
import type { Context, Operation } from "./context.ts";
import { rollBack, takeSnapshot } from "./snapshots.ts";

/** As an agent would: it tries until it hears of success, since writes are refused while the server is away. */
async function post(context: Context, body: string, flags = ""): Promise<void> {
  const curl = `curl -sS -f -m 60 ${flags} -d ${body} http://${context.rig.shop}/orders`;
  const { stdout } = await shell(
    context,
    context.subject,
    `for i in $(seq 300); do ${curl} && exit; sleep 0.2; done; exit 1`,
  );
  assert(stdout === `took ${body}`, `the write ${body} was answered with "${stdout}"`);
}

const KEYED = "keyed-";

export const TASKS: Record<string, Operation> = {
  checkpoint: {
    weight: 2,
    async run(context) {
      const { machine, subject, model, token } = context;
      await attempt(model.checkpoints, token, subject.taskId, () =>
        machine.task.checkpoints.save(token, { note: token }),
      );
      subject.checkpoint = token;
      await checkCheckpoint(context, subject);
    },
  },

  decide: {
    weight: 1,
    on: "either",
    run: ({ machine, subject, model, token }) =>
      attempt(model.decisions, token, subject.taskId, () => machine.task.decide(token, { why: "the dice fell so" })),
  },

  "effect with a key": {
    weight: 3,
    on: "either",
    async run(context) {
      const { model, subject, token, dice } = context;
      const send = (key: string) => post(context, key, `-H 'Idempotency-Key: ${key}'`);
      await attempt(model.effects, KEYED + token, subject.taskId, () => send(KEYED + token));
      // Any of the task's, whichever machine sent it, and also one whose answer nobody heard.
      const earlier = [...model.effects].filter(
        ([key, { taskId }]) => key.startsWith(KEYED) && taskId === subject.taskId,
      );
      await send(pick(dice, earlier)?.[0] ?? KEYED + token);
    },
  },

  "effect again after a rollback": {
    weight: 1,
    async run(context) {
      const { model, subject, token } = context;
      const before = await takeSnapshot(context);
      await attempt(model.effects, token, subject.taskId, () => post(context, token));
      await rollBack(context, before);
      await post(context, token);
    },
  },
};
