import { hash } from "node:crypto";
import type { Insertable } from "kysely";
import type { StartCommand } from "../../contract/api/commands.ts";
import { BerthError } from "../../contract/errors.ts";
import { LIMITS } from "../../contract/limits.ts";
import type { ProcessSpec } from "../../host/interface/guest.ts";
import { fromJson, toJson } from "../../store/json.ts";
import { prepared } from "../../store/prepared.ts";
import type { CommandRequest, Tables } from "../../store/tables.ts";
import { type Caller, idFor } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { type Visit, visit } from "../machines/reach.ts";
import { findMachine, type MachineRow, operate } from "../machines/rows.ts";
import { takeSnapshot } from "../snapshots/take.ts";
import { expectAttempt } from "../tasks/attempts.ts";
import { claimForCommand, commandRunOnce } from "../tasks/once-rows.ts";
import { commandStarted } from "../timeline/commands.ts";
import { record } from "../timeline/record.ts";
import { runningIds } from "./elsewhere.ts";
import { watchCommand } from "./ending.ts";
import { runUnderKey } from "./keys.ts";
import { type CommandRow, lookUpCommand } from "./rows.ts";

const DEFAULT_TERMINAL = { cols: 80, rows: 24 };

/** `stdin` is input that is known in advance. It tells one keyed command from another, and is not sent from here. */
export type Launch = StartCommand &
  Pick<ProcessSpec, "login" | "spareChildren"> & {
    stdin?: Uint8Array | undefined;
    onStarted?(process: { pid?: number }): void;
  };

export function requestOf(input: Launch): CommandRequest {
  const {
    argv = null,
    shell = null,
    cwd = null,
    user = "root",
    why = null,
    attach = false,
    background = false,
  } = input;
  const tty = input.tty === true ? DEFAULT_TERMINAL : input.tty || null;
  const refuse = (message: string): BerthError =>
    new BerthError("invalid_argument", message, {
      hint: 'give either argv: ["ls", "-l"] or shell: "ls -l | head"',
      field: "argv",
    });
  if (argv !== null && shell !== null) throw refuse("argv and shell cannot both be given");
  if (argv === null && shell === null && !tty && !input.login) throw refuse("argv or shell is required");
  if (argv?.[0] === "") throw refuse("argv must start with a program's name");
  if (input.key !== undefined && input.once !== undefined) {
    throw new BerthError("invalid_argument", "key and once cannot both be given", {
      hint: "use key for what changes this disk, and once for what must happen once in the whole task",
      field: "once",
    });
  }
  const interactive = tty !== null || Boolean(input.interactive) || input.stdin !== undefined;
  return { argv, shell, cwd, user, tty, interactive, why, attach, background, once: input.once };
}

function fingerprintOf({ argv, shell, cwd, user }: CommandRequest, { env = {}, stdin }: Launch): string {
  const variables = Object.entries(env).sort(([a], [b]) => (a < b ? -1 : 1));
  return hash("sha256", JSON.stringify([argv, shell, cwd, user, variables, stdin && hash("sha256", stdin)]));
}

async function earlierRun(
  core: Core,
  machine: MachineRow,
  { key, once }: Launch,
  fingerprint: string,
): Promise<CommandRow | undefined> {
  if (once !== undefined) return commandRunOnce(core.db, machine.taskId, once, fingerprint);
  const row = key === undefined ? undefined : await runUnderKey(core.db, machine.id, key);
  if (!row || row.fingerprint === fingerprint) return row;
  throw new BerthError(
    "key_conflict",
    `key ${JSON.stringify(key)} was used in machine "${machine.name}" for a different command`,
    {
      hint: `use another key; \`berth logs ${row.id}\` shows the first run`,
      field: "key",
    },
  );
}

const insertCommand = prepared((db, command: Insertable<Tables["commands"]>) =>
  db.insertInto("commands").values(command).returningAll(),
);

export async function launch(
  core: Core,
  caller: Caller,
  { machine, boot }: Pick<Visit, "machine" | "boot">,
  command: { id: string; input: Launch; request: CommandRequest; fingerprint: string },
): Promise<CommandRow> {
  const { id, input, request, fingerprint } = command;
  const running = (await runningIds(core, machine.id)).length;
  if (running >= LIMITS.runningCommands) {
    throw new BerthError(
      "conflict",
      `machine "${machine.name}" already has ${LIMITS.runningCommands} commands running`,
      {
        hint: `wait for some, or end them: \`berth ps ${machine.name}\` lists them`,
      },
    );
  }
  const settings = fromJson(machine.settings);
  if (settings.snapshotBeforeCommand) {
    await operate(core, machine, (row) =>
      takeSnapshot(core, caller, row, { cause: "command", labels: { command: id } }),
    );
  }
  const first = machine.ephemeral === 1 && running === 0;

  // Recorded before it starts, so that no command runs unknown to the next server.
  const row = await core.db.transaction().execute(async (db) => {
    const { key = null } = input;
    const [inserted] = await insertCommand(db, {
      id,
      projectId: machine.projectId,
      machineId: boot.machineId,
      generation: boot.generation,
      request: toJson(request),
      fingerprint,
      key,
      state: "running",
      timedOut: 0,
      outputBytes: 0,
      createdAt: Date.now(),
      serverId: core.peers.id,
    });
    if (!inserted) throw new Error(`the database did not return command ${id}`);
    await claimForCommand(db, caller, machine, inserted);
    await expectAttempt(db, machine, inserted);
    if (key !== null) await db.insertInto("commandKeys").values({ holderId: machine.id, key, commandId: id }).execute();
    await record(db, caller, {
      kind: "command.started",
      machineId: machine.id,
      data: commandStarted(inserted),
    });
    return inserted;
  });

  const spec = {
    id,
    argv: input.argv,
    shell: input.shell,
    cwd: input.cwd,
    env: { ...settings.env, ...input.env },
    user: request.user,
    timeoutMs: input.timeout && Math.ceil(input.timeout * 1000),
    tty: request.tty ?? undefined,
    openStdin: request.interactive,
    login: input.login,
    spareChildren: input.spareChildren,
  };
  // A key promises "once" across a power cut too.
  const durable = (input.key ?? input.once) === undefined ? Promise.resolve() : core.store.flush();
  const started = durable.then(() => core.host.commands.start(boot, spec, { attached: request.attach }));
  const recorded = watchCommand(core, row, { started, ephemeral: first });
  try {
    const process = await started;
    input.onStarted?.(process);
  } catch (error) {
    await recorded;
    throw error;
  }
  return row;
}

/** Starts a command, unless this request or its key already did. */
export async function startCommand(
  core: Core,
  caller: Caller,
  reference: string,
  input: Launch,
): Promise<{ row: CommandRow; created: boolean }> {
  const request = requestOf(input);
  const fingerprint = fingerprintOf(request, input);
  const id = idFor(caller, "command");

  // Only a retry can have the same id.
  return (caller.requestId ? core.turns : core.ownTurns).take(`command:${id}`, async () => {
    // Before the look at the machine, which may be gone by the time of a retry.
    const retried = caller.requestId && caller.scope !== "read" && (await lookUpCommand(core, caller.projectId, id));
    if (retried) return { row: retried, created: true };
    const machine = await findMachine(core, caller, reference, "operate");

    const attempt = async (found: MachineRow): Promise<{ row: CommandRow; created: boolean }> => {
      const earlier = await earlierRun(core, found, input, fingerprint);
      if (earlier) return { row: earlier, created: false };
      using here = await visit(core, caller, found);
      // A rollback on the way, or saved memory, may have brought the key back.
      const restored =
        (here.machine.diskId !== found.diskId || found.savedState) &&
        (await earlierRun(core, here.machine, input, fingerprint));
      if (restored) return { row: restored, created: false };
      return { row: await launch(core, caller, here, { id, input, request, fingerprint }), created: true };
    };
    if (input.once !== undefined)
      return core.turns.take(`once:${machine.taskId}/${input.once}`, () => attempt(machine));
    if (input.key === undefined) return attempt(machine);
    return core.turns.take(`key:${machine.id}/${input.key}`, async () =>
      attempt(await findMachine(core, caller, machine.id, "operate")),
    );
  });
}
