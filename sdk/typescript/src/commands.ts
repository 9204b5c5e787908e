import { type Command, commandFrom, POLL_SECONDS, type ResultOptions, withBytes } from "./command.ts";
import type {
  CommandInfo,
  CommandLine,
  CommandResult,
  CommandSettings,
  CommandState,
  StartSettings,
} from "./types/commands.ts";
import type { CallOptions, Content, Listing } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { decodeText, encodeText, toBase64 } from "./wire/bytes.ts";

/** More input than this is streamed, since a request's size is limited. */
const INLINE_INPUT_BYTES = 256 * 1024;

export interface ExecOptions extends CommandSettings, ResultOptions {
  /** All of its input, of any size. */
  stdin?: Content;
}

export type StartOptions = StartSettings & CallOptions;

export interface StartedCommand extends Command {
  /** False if `key` found an earlier run. */
  readonly created: boolean;
}

export interface Exec {
  (command: CommandLine, options: ExecOptions & { encoding: "bytes" }): Promise<CommandResult<Uint8Array>>;
  (command: CommandLine, options?: ExecOptions & { encoding?: "utf8" }): Promise<CommandResult>;
}

export interface MachineCommands {
  /**
   * Starts a command, and returns once it runs. With null and a `tty`, that is the user's login shell.
   *
   * @example
   * const build = await machine.commands.start("npm run build", { cwd: "/root/app" });
   */
  start(command: CommandLine | null, options?: StartOptions): Promise<StartedCommand>;
  /** Newest first. */
  list(options?: { state?: CommandState } & CallOptions): Listing<Command>;
}

export interface Commands {
  /** Finds a command again by its id, whoever started it. */
  get(id: string, options?: CallOptions): Promise<Command>;
}

export function commandsOf(api: Api): Commands {
  return {
    get: async (command, { signal } = {}) =>
      commandFrom(api, await api.json("getCommand", { params: { command }, signal })),
  };
}

export function machineCommands(api: Api, machine: string): MachineCommands {
  const params = { machine };
  return {
    async start(line, { signal, ...settings } = {}) {
      const call = { params, json: { ...invocation(line), ...settings }, signal };
      const { created, ...info } = await api.json<CommandInfo & { created: boolean }>("startCommand", call);
      return Object.assign(commandFrom(api, info), { created });
    },
    list: ({ state, signal } = {}) =>
      api.list("listCommands", { params, query: { state }, signal }, (info: CommandInfo) => commandFrom(api, info)),
  };
}

export function machineExec(api: Api, machine: string): Exec {
  async function exec(line: CommandLine, options: ExecOptions = {}) {
    const { stdin, encoding, maxOutput, signal, ...settings } = options;
    const finish = (command: Command) =>
      encoding === "bytes" ? command.result({ encoding, maxOutput, signal }) : command.result({ maxOutput, signal });
    const input = typeof stdin === "string" ? encodeText(stdin) : stdin;

    if (input && !(input instanceof Uint8Array && input.length <= INLINE_INPUT_BYTES)) {
      const command = await machineCommands(api, machine).start(line, { ...settings, interactive: true, signal });
      const result = finish(command);
      // It may end while its input has nothing more to say, and has not ended either.
      if (command.created) await Promise.race([result, feed(command, input, signal)]);
      return result;
    }

    const exact = encoding === "bytes" || input !== undefined;
    const json = {
      ...invocation(line),
      ...settings,
      stdin: input && toBase64(input),
      encoding: exact ? "base64" : "utf8",
      maxOutput,
      wait: POLL_SECONDS,
    };
    const result = await api.json<CommandResult>("exec", { params: { machine }, json, signal });
    if (result.state === "running") return finish(commandFrom(api, result));
    if (!exact) return result;
    const bytes = withBytes(result);
    if (encoding === "bytes") return bytes;
    return { ...bytes, stdout: decodeText(bytes.stdout), stderr: decodeText(bytes.stderr) };
  }
  return exec as Exec;
}

async function feed(command: Command, input: Content, signal: AbortSignal | undefined): Promise<void> {
  try {
    if (await command.write(input, { signal })) await command.closeStdin({ signal });
  } catch (error) {
    // Left alone it would wait for ever, and closing its stdin would pass half of the input off as all of it.
    if (command.state === "running") void Promise.allSettled([command.kill({ signal: AbortSignal.timeout(2000) })]);
    throw error;
  }
}

function invocation(line: CommandLine | null) {
  if (line === null) return {};
  return typeof line === "string" ? { shell: line } : { argv: line };
}
