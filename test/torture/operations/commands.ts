import assert from "node:assert/strict";
import { allEnded } from "../../../src/lib/waiting.ts";
import { changeFile, type Disk, digestOf, noteAwake, VOLUME, WORK } from "../model.ts";
import { pick } from "../plan.ts";
import { shell, succeeding } from "../probes.ts";
import type { Context, Operation } from "./context.ts";

export const MARK = "ran-";

/** A second run would leave a second line. */
const markScript = (token: string, directory = WORK): string =>
  `mkdir -p ${directory}; sleep 0.05; echo ran >> ${directory}/${MARK}${token}; echo ${token}`;

const marking = <T>(disk: Disk, token: string, work: () => Promise<T>): Promise<T> =>
  changeFile(disk, MARK + token, { to: [digestOf("ran\n")], halfway: [digestOf("")] }, work);

export async function leaveMark(context: Context, disk = context.subject.disk, directory = WORK): Promise<void> {
  const { subject, token } = context;
  const { stdout } = await marking(disk, token, () => shell(context, subject, markScript(token, directory)));
  assert.equal(stdout, `${token}\n`);
}

export const COMMANDS: Record<string, Operation> = {
  exec: { weight: 5, on: "either", run: (context) => leaveMark(context) },
  "exec on a volume": {
    weight: 1,
    on: "common",
    run: (context) => leaveMark(context, context.model.volume, VOLUME.path),
  },

  "exec with a key": {
    weight: 3,
    on: "either",
    async run(context) {
      const { subject, token, dice } = context;
      const under = (key: string) => shell(context, subject, markScript(key), { key });
      const [first, twin] = await marking(subject.disk, token, () => allEnded([under(token), under(token)]));
      assert(first.id === twin.id, `key ${token} ran as both ${first.id} and ${twin.id}`);
      subject.disk.keys.set(token, first.id);
      // It may have come with a fork or a rollback.
      const [key, id] = pick(dice, [...subject.disk.keys]) ?? [token, first.id];
      assert((await under(key)).id === id, `key ${key} ran again in ${subject.name}`);
    },
  },

  "background command": {
    weight: 2,
    on: "either",
    async run({ machine, subject, model, dice, wasStruck }) {
      const lines = 10 + dice(30);
      const began = performance.now();
      const script = `for i in $(seq ${lines}); do echo $i; sleep 0.1; done`;
      const { id } = await machine.commands.start(script, { background: true });
      noteAwake(subject);
      const struckAtStart = wasStruck();
      model.background.push({
        id,
        subject,
        output: Array.from({ length: lines }, (_, index) => `${index + 1}\n`).join(""),
        mayBeCut: () => struckAtStart || subject.upsetAt > began,
      });
    },
  },

  "stream input and output": {
    weight: 2,
    on: "either",
    async run({ machine, subject, token, dice }) {
      const pieces = Array.from({ length: 5 }, (_, index) => `${token} ${index}\n`.repeat(1 + dice(20_000)));
      const echoed: Uint8Array[] = [];
      await succeeding(subject, async () => {
        const command = await machine.commands.start(["cat"], { interactive: true });
        async function feed(): Promise<void> {
          for (const piece of pieces) if (!(await command.write(piece))) return;
          await command.closeStdin();
        }
        async function follow(): Promise<void> {
          for await (const { data } of command.output()) echoed.push(data);
        }
        await allEnded([feed(), follow()]);
        return command.result();
      });
      assert(Buffer.concat(echoed).toString() === pieces.join(""), "cat did not give back what it was given");
    },
  },
};
