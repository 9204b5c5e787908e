import type { CommandSettings, MachineRef } from "@berth/sdk";
import { type Command, Option } from "commander";
import { connect } from "../client.ts";
import { exitingAsCommand, isCode, UsageError } from "../failure.ts";
import { addVariable, examples, type JsonFlag } from "../flags.ts";
import { type CreateFlags, newMachineFrom, withCreateFlags } from "../machine-flags.ts";
import { DEFAULT_DETACH_KEYS, parseDetachKeys } from "../session/detach-keys.ts";
import { reportEnd } from "../session/outcome.ts";
import { runSession } from "../session/session.ts";
import { terminalSize } from "../session/terminal.ts";
import { note, print, printJson } from "../text/print.ts";

interface ExecFlags extends JsonFlag {
  interactive?: boolean;
  tty?: boolean;
  cwd?: string;
  e?: Record<string, string>;
  user?: string;
  timeout?: string;
  key?: string;
  once?: string;
  why?: string;
  detach?: boolean;
  detachKeys?: number[];
}

const EXIT_CODES = `
It exits with the command's code: 128+n after signal n, 124 after --timeout, and 125 if Berth itself fails.`;

export function detachKeysOption(): Option {
  const meaning = `keys that leave a terminal running (default: ${DEFAULT_DETACH_KEYS}), or \`none\``;
  return new Option("--detach-keys <keys>", meaning).argParser(parseDetachKeys);
}

export function withPlaceFlags(command: Command): Command {
  return command
    .option("--cwd <dir>", "start in this directory (default: the user's home)")
    .option("-u, --user <user>", "run as this user (default: root)")
    .addOption(detachKeysOption());
}

function withExecFlags(command: Command): Command {
  command
    .option("-i, --interactive", "pass on stdin")
    .option("-t, --tty", "give it a terminal")
    .option("--timeout <duration>", "then kill all its processes, such as 90s or 10m")
    .option("-d, --detach", "print the command's id and return; see `logs`, `attach` and `wait`")
    .option("--why <text>", "note what it is for")
    .option("--json", "print the result, with its output, as JSON");
  return withPlaceFlags(command).passThroughOptions();
}

export function registerExec(program: Command): void {
  const exec = program
    .command("exec")
    .description("run a command in a machine")
    .usage("[options] <machine> -- <argv...>")
    .argument("<machine>")
    .argument("<argv...>");
  withExecFlags(exec)
    .option("-e <K=V>", "set a variable (repeatable)", addVariable)
    .option("--key <key>", "run once: a repeat under this key prints the first run's output and code")
    .option("--once <key>", "the same, but once in the whole task, whichever machine asks")
    .addHelpText("after", EXIT_CODES)
    .addHelpText(
      "after",
      examples(
        "berth exec dev -- uname -a",
        "berth exec dev --cwd /root/app -- sh -c 'npm ci && npm test'",
        "berth exec dev -i -- psql < dump.sql",
        "berth logs -f $(berth exec dev --detach -- make)",
      ),
    )
    .action(
      exitingAsCommand(async (machine: string, argv: string[], flags: ExecFlags) => {
        return (await execute(connect().machines.ref(machine), argv, flags)).exitCode;
      }),
    );
  takeFlagsAfterMachine(exec);

  const shell = program.command("shell").description("open a login shell in a machine").argument("<machine>");
  withPlaceFlags(shell)
    .option("-e <K=V>", "set a variable (repeatable)", addVariable)
    .action(
      exitingAsCommand(async (machine: string, flags: ExecFlags) => {
        const ref = connect().machines.ref(machine);
        return (await execute(ref, null, { ...flags, interactive: true, tty: true })).exitCode;
      }),
    );

  const run = program
    .command("run")
    .description("run one command in a new machine, then delete the machine")
    .usage("[options] -- <argv...>")
    .argument("<argv...>");
  withCreateFlags(withExecFlags(run).option("--name <name>", "name the machine"))
    .addHelpText("after", EXIT_CODES)
    .addHelpText(
      "after",
      examples("berth run -- python3 -c 'print(2**100)'", "berth run --from dev@ready -- make test"),
    )
    .action(exitingAsCommand(runOnce));
}

/** Flags may stand on either side of the machine. They end at the command's first word, even without `--`. */
function takeFlagsAfterMachine(command: Command): void {
  const parse = command.parseOptions.bind(command);
  command.parseOptions = (args) => {
    const before = parse(args);
    const [machine, ...rest] = before.operands;
    if (machine === undefined) return before;
    const after = parse(rest);
    return { operands: [machine, ...after.operands], unknown: after.unknown };
  };
}

async function execute(machine: MachineRef, argv: string[] | null, flags: ExecFlags & { throwaway?: boolean }) {
  const { cwd, e: env, user, timeout, key, once, why, interactive, detachKeys, throwaway } = flags;
  const tty = flags.tty && (terminalSize() ?? true);
  const settings: CommandSettings = { cwd, env, user, timeout, key, once, why, tty };

  if (flags.detach) {
    const command = await machine.commands.start(argv, { ...settings, interactive });
    if (interactive) note(`--detach sends no input. Its stdin stays open for: berth attach ${command.id}`);
    await (flags.json ? printJson(command) : print(command.id));
    return { exitCode: 0, detached: true };
  }
  if (flags.json && argv) {
    const stdin = interactive ? process.stdin : undefined;
    const result = await machine.exec(argv, { ...settings, stdin }).finally(() => stdin?.destroy());
    await printJson(result);
    return { exitCode: reportEnd(result), detached: false };
  }
  return runSession({
    open: (signal) => machine.commands.start(argv, { ...settings, interactive, attach: true, signal }),
    input: interactive ?? (flags.tty ? "typed" : false),
    detachKeys,
    throwaway,
  });
}

async function runOnce(argv: string[], flags: ExecFlags & CreateFlags & { name?: string }): Promise<number> {
  if (argv[1] === "--") {
    throw new UsageError("`run` makes a machine of its own, so it takes none", `berth exec ${argv[0]} -- ...`);
  }
  const machine = await connect().machines.create({ ...newMachineFrom(flags), name: flags.name, ephemeral: true });
  let keep = false;
  try {
    const { exitCode, detached } = await execute(machine, argv, { ...flags, e: undefined, throwaway: true });
    keep = detached;
    return exitCode;
  } catch (error) {
    // The server deletes it by itself, so there is no need to wait for one that is gone a second time.
    keep = isCode(error, "connection_failed");
    throw error;
  } finally {
    // The server is deleting it too. This returns once that is done.
    if (!keep) await machine.delete().catch((error) => isCode(error, "not_found") || Promise.reject(error));
  }
}
