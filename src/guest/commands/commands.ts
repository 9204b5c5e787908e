// The commands of this boot that the host has not yet told the agent to forget.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { BerthError } from "../../contract/errors.ts";
import type { ProcessEnd, ProcessSpec } from "../../contract/guest/calls.ts";
import { bytesOf, type Channel } from "../../contract/guest/channel.ts";
import { KiB, MiB } from "../../contract/units.ts";
import type { Boot } from "../boot/boot.ts";
import { attempt } from "../failures.ts";
import { readSmallFile } from "../linux/small-files.ts";
import { endTree } from "../process-trees.ts";
import type { Handlers } from "../serve.ts";
import { STATE_DIRECTORY } from "../state.ts";
import { type Command, createCommand, treeOf } from "./command.ts";
import type { OutputBudget } from "./output.ts";

/** A file for each id, so that the next agent runs none of them again. It is empty, unless the id was another at first. */
const KNOWN = `${STATE_DIRECTORY}/commands`;
const MACHINE_OUTPUT_BYTES = 32 * MiB;

function createBudget(): OutputBudget {
  let limit: number | undefined;
  const memory = () => Number(/MemTotal:\s*(\d+)/.exec(readSmallFile("/proc/meminfo") ?? "")?.[1] ?? Infinity) * KiB;
  return { held: 0, limit: () => (limit ??= Math.min(MACHINE_OUTPUT_BYTES, memory() / 16)) };
}

function checkId(id: string): void {
  if (/^[\w-]{1,64}$/.test(id)) return;
  const hint = "Use 1 to 64 letters, digits, hyphens and underscores.";
  throw new BerthError("invalid_argument", `${JSON.stringify(id)} is not a command's id`, { hint, field: "id" });
}

async function takeAcknowledgements({ output, changes }: Command, channel: Channel): Promise<void> {
  for (let item = await channel.receive(); item?.type === "message"; item = await channel.receive()) {
    output.dropBefore(Number(item.value));
    changes.announce();
  }
}

async function stream(command: Command, from: number, channel: Channel): Promise<ProcessEnd> {
  const { state, output, changes } = command;
  channel.onClose(() => changes.announce());
  takeAcknowledgements(command, channel).catch((error: Error) => channel.close(error));

  async function waitUntil(happened: () => unknown): Promise<void> {
    while (!happened() && !state.end && !channel.closed()) await changes.next();
    const closed = channel.closed();
    if (closed) throw closed;
  }

  await waitUntil(() => state.started || state.refusal);
  if (state.refusal) throw state.refusal;
  if (!state.started && state.end) return state.end;
  await channel.send({ type: "started", pid: state.pid });
  for (let offset = from; ; ) {
    await waitUntil(() => output.range().end !== offset);
    const piece = output.at(offset);
    const { start, end } = output.range();
    if (offset === end && state.end) return state.end;
    if (!piece) {
      const message = `the agent holds this command's output from byte ${start} to ${end}, not from ${offset}`;
      throw new BerthError("conflict", message, { hint: "Follow it from an offset in that range.", field: "offset" });
    }
    await channel.write(piece.data, piece.type);
    offset += piece.data.length;
  }
}

export function createCommands(boot: Boot) {
  const commands = new Map<string, Command>();
  /** A tree keeps the name that it was started under. */
  const firstIds = new Map<string, string>();
  const firstId = (id: string): string => firstIds.get(id) ?? id;
  const budget = createBudget();
  let shutdownReason: string | undefined;

  attempt("recovering commands", () => {
    mkdirSync(KNOWN, { recursive: true, mode: 0o700 });
    for (const id of readdirSync(KNOWN)) {
      firstIds.set(id, readSmallFile(`${KNOWN}/${id}`) || id);
      const lost = createCommand(firstId(id), budget);
      commands.set(id, lost);
      void lost.interrupt("the machine's agent was restarted", 0);
    }
  });

  function find(id: string): Command {
    const command = commands.get(id);
    if (command) return command;
    const hint = "It was started in an earlier boot, or never reached the machine.";
    throw new BerthError("not_found", `the machine knows no command ${JSON.stringify(id)}`, { hint });
  }

  function remove(id: string): void {
    commands.get(id)?.output.dropBefore(Infinity);
    commands.delete(id);
    attempt("forgetting a command", () => rmSync(`${KNOWN}/${id}`, { force: true }));
  }

  async function launch(command: Command, spec: ProcessSpec): Promise<void> {
    try {
      await boot.admit(spec);
      if (shutdownReason !== undefined) return await command.interrupt(shutdownReason, 0);
      attempt("recording a command", () => writeFileSync(`${KNOWN}/${spec.id}`, ""));
      command.start(spec);
    } catch (error) {
      remove(spec.id);
      return command.refuse(error);
    }
    while (!command.state.end) await command.changes.next();
    boot.commandEnded();
  }

  const handlers = {
    run(spec, channel) {
      checkId(spec.id);
      let command = commands.get(spec.id);
      if (!command) {
        command = createCommand(spec.id, budget);
        commands.set(spec.id, command);
        void launch(command, spec);
      }
      return stream(command, 0, channel);
    },
    follow({ id, offset }, channel) {
      const command = find(id);
      if (offset <= command.output.range().end) command.output.dropBefore(offset);
      command.changes.announce();
      return stream(command, offset, channel);
    },
    async input({ id, ...request }, channel) {
      const { state, changes } = find(id);
      while (!state.started && !state.end && !state.refusal) await changes.next();
      return { open: (await state.input?.deliver(request, bytesOf(channel))) ?? false };
    },
    resize: ({ id, size }) => find(id).resize(size),
    signal: ({ id, signal }) => find(id).signal(signal),
    hangUp: ({ id }) => find(id).hangUp(),
    async kill({ id }) {
      checkId(id);
      await (commands.get(id)?.kill() ?? endTree(treeOf(firstId(id))));
    },
    forget({ id }) {
      const command = commands.get(id);
      if (command?.state.end) remove(id);
      else if (command) throw new BerthError("conflict", `command ${id} is still running`, { hint: "Kill it first." });
    },
    list: () => [...commands.keys()],
  } satisfies Partial<Handlers>;

  return {
    handlers,
    rename(ids: Record<string, string>): void {
      for (const [from, to] of Object.entries(ids)) {
        const command = commands.get(from);
        if (!command || from === to) continue;
        commands.set(to, command).delete(from);
        firstIds.set(to, firstId(from));
        attempt("renaming a command", () => {
          writeFileSync(`${KNOWN}/${to}`, firstId(to));
          rmSync(`${KNOWN}/${from}`, { force: true });
        });
      }
    },
    /** Returns the trees that it stops. */
    interruptAll(reason: string, graceMs: number): Map<string, Promise<void>> {
      shutdownReason ??= reason;
      return new Map([...commands].map(([id, command]) => [treeOf(firstId(id)), command.interrupt(reason, graceMs)]));
    },
  };
}
