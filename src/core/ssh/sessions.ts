// An SSH session is a command. Unlike other commands, it is hung up when its client goes.

import { randomUUID } from "node:crypto";
import { StartCommand, type TerminalSize } from "../../contract/api/commands.ts";
import { hasCode } from "../../contract/errors.ts";
import { parseInput } from "../../contract/parse.ts";
import { repeat } from "../../lib/waiting.ts";
import type { Row } from "../../store/tables.ts";
import { idFor } from "../access/caller.ts";
import { resizeTerminal, signalCommand, writeInput } from "../commands/control.ts";
import { type OutputEvent, readOutput } from "../commands/output.ts";
import { lookUpCommand } from "../commands/rows.ts";
import { startCommand } from "../commands/start.ts";
import { type Core, inBackground } from "../core.ts";
import { bootOf, lookUpMachine } from "../machines/rows.ts";
import { ofNoServer } from "../servers/stewards.ts";
import { enter, type Login } from "./login.ts";
import { type Program, purposeOf } from "./purpose.ts";

const SWEEP_MS = 1000;

export interface SessionRequest {
  program: Program;
  env: Record<string, string>;
  terminal?: { size: TerminalSize; modes: Record<number, number> } | undefined;
}

/** Disposing of it hangs up. */
export interface Session extends Disposable {
  output(signal: AbortSignal): AsyncIterable<OutputEvent>;
  /** Resolves once the program has taken the bytes. */
  write(data: Uint8Array, signal: AbortSignal): Promise<void>;
  endInput(): Promise<void>;
  resize(size: TerminalSize): Promise<void>;
  signal(signal: number): Promise<void>;
}

export interface Sessions extends Disposable {
  start(login: Login, request: SessionRequest): Promise<Session>;
}

async function* piecesOf(...pieces: Uint8Array[]): AsyncGenerator<Uint8Array> {
  yield* pieces;
}

/** It also cleans up after the sessions of servers that are gone, whose clients went with it. */
export function openSessions(core: Core): Sessions {
  const serverId = core.peers.id;
  const connected = new Set<string>();
  const hungUp = new Set<string>();

  /** Takes a session whose client has gone one step nearer to being forgotten. */
  async function settle({ commandId, projectId, transfer }: Row<"sshSessions">): Promise<void> {
    const command = await lookUpCommand(core, projectId, commandId);
    if (command?.state !== "running") {
      if (transfer) await core.host.commands.removeLog(commandId);
      await core.db.deleteFrom("sshSessions").where("commandId", "=", commandId).execute();
      hungUp.delete(commandId);
      return;
    }
    const machine = await lookUpMachine(core.db, projectId, command.machineId);
    // A machine is not woken for this. It happens once something else has woken it.
    if (hungUp.has(commandId) || machine?.state !== "running" || machine.generation !== command.generation) return;
    hungUp.add(commandId);
    // Not waited for: one machine that does not answer must not hold up the rest.
    core.host.commands.hangUp(bootOf(machine), commandId).catch((err: unknown) => {
      hungUp.delete(commandId);
      if (!hasCode(err, "not_found", "unavailable")) core.log.warn({ err, command: commandId }, "cannot hang up");
    });
  }

  async function sweep(): Promise<void> {
    const sessions = core.db.selectFrom("sshSessions").selectAll();
    for (const row of await sessions.where((where) => where("serverId", "=", serverId).or(ofNoServer)).execute())
      if (!connected.has(row.commandId)) await settle(row);
  }
  const sweeping = repeat(SWEEP_MS, sweep, (err) => core.log.error({ err }, "cannot clean up after SSH sessions"));

  async function start(login: Login, { program, env, terminal }: SessionRequest): Promise<Session> {
    const { transfers, waits } = purposeOf(program);
    const input = parseInput(
      StartCommand,
      {
        ...(program.type === "exec" && { shell: program.command }),
        ...(program.type === "sftp" && { argv: core.host.sftpServer }),
        env,
        user: login.user,
        tty: terminal?.size,
        why: program.type === "sftp" ? "sftp" : "ssh",
        interactive: true,
        attach: true,
        background: waits,
      },
      { subject: "the session", hint: "send a shorter command, or fewer variables" },
    );
    using _here = await enter(core, login);

    const { caller } = login;
    const starter = { ...caller, requestId: randomUUID() };
    const id = idFor(starter, "command");
    const row = { commandId: id, projectId: login.projectId, transfer: transfers ? 1 : 0, serverId } as const;
    using held = new DisposableStack();
    connected.add(id);
    held.defer(() => {
      connected.delete(id);
      inBackground(core, "clean up after an SSH session", settle(row));
    });
    await core.db.insertInto("sshSessions").values(row).execute();
    await startCommand(core, starter, login.machineId, { ...input, login: { terminalModes: terminal?.modes } });

    const session = held.move();
    return {
      async *output(signal) {
        for await (const event of await readOutput(core, caller, id, { cursor: 0, follow: true, signal })) {
          // A clock in a terminal's status line is not work.
          if (!terminal) core.activity.touch(login.machineId);
          yield event;
        }
      },
      async write(data, signal) {
        await writeInput(core, caller, id, { content: piecesOf(data), close: false, signal });
      },
      async endInput() {
        // As under sshd, a terminal outlasts its client's input.
        if (terminal || session.disposed) return;
        // A shell that was fed a script has no user left to wait for, and nobody would wake it.
        session.use(core.activity.use(login.machineId));
        await writeInput(core, caller, id, { content: piecesOf(), close: true });
      },
      resize: (size) => resizeTerminal(core, caller, id, size),
      signal: (signal) => signalCommand(core, caller, id, signal),
      [Symbol.dispose]: () => session.dispose(),
    };
  }

  return { start, [Symbol.dispose]: () => sweeping[Symbol.dispose]() };
}
