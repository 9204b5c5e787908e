import { handle } from "./handle.ts";
import type {
  CommandInfo,
  CommandResult,
  OutputChunk,
  ResultSettings,
  Screen,
  TerminalSize,
} from "./types/commands.ts";
import type { CallOptions, Content } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { encodeText, fromBase64 } from "./wire/bytes.ts";

/** Each wait is kept shorter than proxies' usual idle limits, and then asked again. */
export const POLL_SECONDS = 25;
const INPUT_BYTES = 1024 * 1024;

export interface OutputOptions extends CallOptions {
  /** A chunk's `cursor`, to read on from there. By default, the start. */
  cursor?: number;
  /** With false, stop at what has been written so far. */
  follow?: boolean;
}

export type ResultOptions = ResultSettings & CallOptions;

interface CommandMethods {
  /** All of its fields as last seen, `signal` among them. */
  readonly info: CommandInfo;
  toJSON(): CommandInfo;
  /**
   * Each byte of its output once, until it ends, across dropped connections and restarts of the server.
   * Afterwards the handle's `state` and `exitCode` are final.
   *
   * @example
   * for await (const chunk of command.output()) process[chunk.stream].write(chunk.data);
   */
  output(options?: OutputOptions): AsyncGenerator<OutputChunk, void>;
  /** Waits, however long, until it ends. */
  wait(options?: CallOptions): Promise<CommandInfo>;
  /** Waits until it ends, and returns its output too. */
  result(options: ResultOptions & { encoding: "bytes" }): Promise<CommandResult<Uint8Array>>;
  result(options?: ResultOptions & { encoding?: "utf8" }): Promise<CommandResult>;
  /**
   * Writes to the stdin of a command that was started `interactive` or with a `tty`. Writes arrive in order and
   * once each. Resolves when the command has taken the bytes: with false if it takes no more.
   */
  write(content: Content, options?: CallOptions): Promise<boolean>;
  /** Ends its input, after any writes still under way. */
  closeStdin(options?: CallOptions): Promise<void>;
  resize(size: TerminalSize, options?: CallOptions): Promise<void>;
  /** Sends a signal (`"SIGTERM"`, `"INT"`, `9`) to its process group. */
  signal(signal: string | number, options?: CallOptions): Promise<void>;
  /** Kills every process that it started, also after it has exited, and waits until they are gone. */
  kill(options?: CallOptions): Promise<CommandInfo>;
  /** What its terminal shows now. */
  screen(options?: CallOptions): Promise<Screen>;
  refresh(options?: CallOptions): Promise<CommandInfo>;
}

/** A process tree in a machine. It outlives this handle, and the server. Its fields are as last seen. */
export interface Command extends Readonly<Omit<CommandInfo, "signal">>, CommandMethods {}

export type OutputEvent =
  | { type: "output"; stream: "stdout" | "stderr"; data: string; cursor: number }
  | { type: "cut"; bytes: number; cursor: number }
  | { type: "end"; command: CommandInfo; cursor: number };

export function commandFrom(api: Api, first: CommandInfo): Command {
  const params = { command: first.id };
  const send = inputWriter(api, params);
  let info = first;

  function adopt(latest: CommandInfo): CommandInfo {
    const { signal: _, ...fields } = latest;
    info = latest;
    Object.assign(command, fields);
    return latest;
  }

  async function* output({ cursor = 0, follow = true, signal }: OutputOptions = {}): AsyncGenerator<OutputChunk, void> {
    const call = () => ({ params, query: { cursor, follow }, signal });
    let ended = false;
    // The stream is read past its last event, so that its connection can be used again.
    for await (const event of api.follow<OutputEvent>("readCommandOutput", call, {
      isOver: (closed) => ended || (closed && !follow),
    })) {
      cursor = event.cursor;
      if (event.type === "output") yield { stream: event.stream, data: fromBase64(event.data), cursor, cut: 0 };
      if (event.type === "cut") yield { stream: "stdout", data: new Uint8Array(), cursor, cut: event.bytes };
      if (event.type === "end") {
        ended = true;
        adopt(event.command);
      }
    }
  }

  async function wait({ signal }: CallOptions = {}): Promise<CommandInfo> {
    signal?.throwIfAborted();
    while (info.state === "running") {
      adopt(await api.json("getCommand", { params, query: { wait: POLL_SECONDS }, signal }));
    }
    return info;
  }

  async function result({ encoding, maxOutput, signal }: ResultOptions = {}) {
    await wait({ signal });
    const query = { maxOutput, encoding: encoding === "bytes" ? "base64" : "utf8" };
    const answer = await api.json<CommandResult>("getCommandResult", { params, query, signal });
    return encoding === "bytes" ? withBytes(answer) : answer;
  }

  const command: Command = handle(
    {} as Omit<CommandInfo, "signal">,
    {
      get info() {
        return info;
      },
      toJSON: () => info,
      output,
      wait,
      result: result as Command["result"],
      write: (content, { signal } = {}) => send(content, { close: false, signal }),
      async closeStdin({ signal } = {}) {
        await send("", { close: true, signal });
      },
      resize: ({ cols, rows }, { signal } = {}) => api.json("resizeCommand", { params, json: { cols, rows }, signal }),
      signal: (name, { signal } = {}) => api.json("signalCommand", { params, json: { signal: name }, signal }),
      kill: async ({ signal } = {}) => adopt(await api.json("killCommand", { params, signal })),
      screen: ({ signal } = {}) => api.json("getCommandScreen", { params, signal }),
      refresh: async ({ signal } = {}) => adopt(await api.json("getCommand", { params, signal })),
    } satisfies CommandMethods as CommandMethods,
  );
  adopt(first);
  return command;
}

export function withBytes(result: CommandResult): CommandResult<Uint8Array> {
  return { ...result, stdout: fromBase64(result.stdout), stderr: fromBase64(result.stderr) };
}

/** Numbers the bytes of one stream of input, so that the server drops what a retry repeats. */
function inputWriter(api: Api, params: { command: string }) {
  let position: { writer: string; offset: number } | undefined;
  let queue: Promise<unknown> = Promise.resolve();

  async function post(upload: Uint8Array, close: boolean, signal?: AbortSignal): Promise<boolean> {
    const at = position ?? { writer: crypto.randomUUID(), offset: 0 };
    // After a failure nobody knows how much arrived, so what follows goes under a new name.
    position = undefined;
    const call = { params, query: { ...at, close }, upload, signal };
    const { open } = await api.json<{ open: boolean }>("writeCommandInput", call);
    position = { writer: at.writer, offset: at.offset + upload.length };
    return open;
  }

  async function deliver(content: Content, { close, signal }: CallOptions & { close: boolean }): Promise<boolean> {
    const whole = typeof content === "string" ? encodeText(content) : content;
    for await (const chunk of whole instanceof Uint8Array ? [whole] : whole) {
      for (let start = 0; start < chunk.length; start += INPUT_BYTES) {
        if (!(await post(chunk.subarray(start, start + INPUT_BYTES), false, signal))) return false;
      }
    }
    return close ? post(new Uint8Array(), true, signal) : true;
  }

  return (content: Content, options: CallOptions & { close: boolean }): Promise<boolean> => {
    const next = () => deliver(content, options);
    const delivered = queue.then(next, next);
    queue = delivered;
    return delivered;
  };
}
