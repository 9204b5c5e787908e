import assert from "node:assert/strict";
import { ABSENT, changeFile, digestOf, noteAwake, WORK } from "../model.ts";
import type { Context, Operation } from "./context.ts";

/** Few names, so that writes replace one another. Each is one client's, so the last write is known. */
const fileName = ({ client, dice }: Context): string => `${client}-file-${dice(3)}`;

async function write(context: Context, name: string): Promise<void> {
  const { machine, subject, token, dice } = context;
  const content = `${token}\n`.repeat(dice(2 ** dice(18)));
  await changeFile(subject.disk, name, { to: [digestOf(content)] }, () =>
    machine.files.write(`${WORK}/${name}`, content),
  );
  noteAwake(subject);
}

/** The name of a file that is certainly there. */
async function existing(context: Context): Promise<string> {
  const name = fileName(context);
  if (context.subject.disk.files.get(name)?.includes(ABSENT) ?? true) await write(context, name);
  return name;
}

export const FILES: Record<string, Operation> = {
  "write a file": { weight: 4, on: "either", run: (context) => write(context, fileName(context)) },

  "read a file": {
    weight: 2,
    on: "either",
    async run(context) {
      const { machine, subject } = context;
      const name = await existing(context);
      const digest = digestOf(await machine.files.read(`${WORK}/${name}`));
      noteAwake(subject);
      assert(subject.disk.files.get(name)?.includes(digest), `in ${subject.name}, ${name} has the wrong content`);
    },
  },

  "move a file": {
    weight: 1,
    on: "either",
    async run(context) {
      const { machine, subject, client } = context;
      const [from, to] = [await existing(context), `${client}-moved`];
      const digests = subject.disk.files.get(from) ?? [];
      const move = () => machine.files.move(`${WORK}/${from}`, `${WORK}/${to}`);
      await changeFile(subject.disk, from, { to: [ABSENT] }, () => changeFile(subject.disk, to, { to: digests }, move));
      noteAwake(subject);
    },
  },

  "remove a file": {
    weight: 1,
    on: "either",
    async run(context) {
      const { machine, subject } = context;
      const name = await existing(context);
      await changeFile(subject.disk, name, { to: [ABSENT] }, () => machine.files.remove(`${WORK}/${name}`));
      noteAwake(subject);
    },
  },
};
