import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { signalNumber } from "../signals.ts";
import { bytes, lines, type Routes } from "./route.ts";
import { OnceKey } from "./tasks.ts";
import { Count, duration, Flag, GuestPath, PageQuery, page, size, Time, text, UserName, Variables } from "./values.ts";

const Signal = z.union([z.string(), z.int()]).transform((value, context) => {
  const number = signalNumber(String(value));
  if (number !== undefined) return number;
  context.addIssue({ code: "custom", message: "must be a signal such as SIGTERM, INT or 9" });
  return z.NEVER;
});

export const TerminalSize = z.strictObject({ cols: z.int().min(1).max(1000), rows: z.int().min(1).max(1000) });
export type TerminalSize = z.output<typeof TerminalSize>;

export const CommandState = z.enum(["running", "exited", "interrupted"]);
export type CommandState = z.output<typeof CommandState>;

export const Command = z
  .object({
    id: z.string(),
    machineId: z.string(),
    argv: z.array(z.string()).nullable(),
    shell: z.string().nullable(),
    cwd: z.string().nullable(),
    user: z.string(),
    tty: TerminalSize.nullable(),
    interactive: z.boolean(),
    key: z.string().nullable(),
    once: z.string().nullable(),
    why: z.string().nullable(),
    state: CommandState,
    exitCode: z.int().nullable().describe("128+n after signal n, 124 after a timeout; null unless `exited`."),
    signal: z.string().nullable(),
    timedOut: z.boolean(),
    reason: z.string().nullable().describe("Why it ended, where the exit code does not say: out of memory, archived."),
    failedBefore: z
      .object({ times: z.int(), lastAt: Time, commandId: z.string(), machineName: z.string() })
      .nullable()
      .describe("It had already failed the same way in this task: how often, and the last time."),
    startedAt: Time,
    endedAt: Time.nullable(),
  })
  .meta({ id: "Command" });
export type Command = z.output<typeof Command>;

const ResultOptions = z.strictObject({
  encoding: z
    .enum(["utf8", "base64"])
    .default("utf8")
    .describe("Of `stdout` and `stderr`. Use base64 for exact bytes."),
  maxOutput: size(0, LIMITS.resultBytes).default(LIMITS.resultBytesDefault),
  wait: duration(0).optional().describe("Answer after this long even if it is still `running`."),
});
export type ResultOptions = z.output<typeof ResultOptions>;

export const CommandResult = Command.extend({
  stdout: z.string(),
  stderr: z.string(),
  truncated: z.boolean().describe("There is output beyond this. Read on from `cursor`."),
  cursor: z.int(),
}).meta({ id: "CommandResult" });
export type CommandResult = z.output<typeof CommandResult>;

const Invocation = z.strictObject({
  argv: z.array(text(LIMITS.argumentBytes)).min(1).max(LIMITS.arguments).optional().describe("Run with no shell."),
  shell: text(LIMITS.argumentBytes).optional().describe("Run by bash, or by sh in an image without it."),
  cwd: GuestPath.optional(),
  env: Variables.optional(),
  user: UserName.optional(),
  timeout: duration(0.001).optional().describe("Then its whole process tree is killed."),
  tty: z
    .union([z.boolean(), TerminalSize])
    .optional()
    .describe("Run it in a terminal. With neither `argv` nor `shell`, that runs the user's login shell."),
  key: text(256).min(1).optional().describe("A repeat under this key joins or returns the first run."),
  once: OnceKey.optional().describe("Like `key`, but for the whole task, whichever machine asks."),
  why: text(2048).optional(),
});

export const StartCommand = Invocation.extend({
  interactive: z.boolean().optional().describe("Keep stdin open. A terminal's always is."),
  attach: z
    .boolean()
    .optional()
    .describe("The caller is about to read the output: hold the command back rather than cut what it has not read."),
  background: z.boolean().optional().describe("It does not keep the machine awake just by running."),
}).meta({ id: "StartCommand" });
export type StartCommand = z.output<typeof StartCommand>;

export const Exec = Invocation.extend({
  ...ResultOptions.shape,
  stdin: z.string().optional().describe("In `encoding`. For more than fits in a request, start a command."),
}).meta({ id: "Exec" });
export type Exec = z.output<typeof Exec>;

const cursor = z.int().describe("Where to read on from, after this event. It counts bytes of both streams.");

export const OutputEvent = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("output"), stream: z.enum(["stdout", "stderr"]), data: z.base64(), cursor }),
    z.object({ type: z.literal("cut"), bytes: z.int().describe("Dropped here to bound the log."), cursor }),
    z.object({ type: z.literal("end"), command: Command, cursor }),
  ])
  .meta({ id: "OutputEvent" });

export const Screen = TerminalSize.extend({
  data: z.string().describe("Escape sequences that draw the terminal as it stands."),
  cursor: z.int().describe("Follow the output from here."),
}).meta({ id: "Screen" });
export type Screen = z.output<typeof Screen>;

export const CommandQuery = PageQuery.extend({ state: CommandState.optional() });
export type CommandQuery = z.output<typeof CommandQuery>;

export const commandRoutes = {
  exec: {
    method: "POST",
    path: "/v1/machines/{machine}/exec",
    summary: "Run a command and wait for its result",
    body: Exec,
    response: CommandResult,
    rejoins: true,
  },
  startCommand: {
    method: "POST",
    path: "/v1/machines/{machine}/commands",
    summary: "Start a command",
    body: StartCommand,
    response: Command.extend({ created: z.boolean().describe("False if `key` found an earlier run.") }),
    status: 201,
    rejoins: true,
  },
  listCommands: {
    method: "GET",
    path: "/v1/machines/{machine}/commands",
    summary: "List a machine's commands, newest first",
    query: CommandQuery,
    response: page(Command),
  },
  getCommand: {
    method: "GET",
    path: "/v1/commands/{command}",
    summary: "Describe a command",
    query: z.strictObject({ wait: duration(0).optional().describe("First wait up to this long for it to end.") }),
    response: Command,
  },
  getCommandResult: {
    method: "GET",
    path: "/v1/commands/{command}/result",
    summary: "Wait for a command to end, and return its output",
    query: ResultOptions,
    response: CommandResult,
  },
  readCommandOutput: {
    method: "GET",
    path: "/v1/commands/{command}/output",
    summary: "Read a command's output from a cursor. An `end` event closes the output of one that has ended",
    query: z.strictObject({ cursor: Count.default(0), follow: Flag.default(false) }),
    response: lines(OutputEvent),
  },
  getCommandScreen: {
    method: "GET",
    path: "/v1/commands/{command}/screen",
    summary: "What a command's terminal shows now",
    response: Screen,
  },
  writeCommandInput: {
    method: "POST",
    path: "/v1/commands/{command}/stdin",
    summary: "Write to a command's stdin. It answers once the command has taken the bytes, or has closed its stdin",
    query: z.strictObject({
      writer: text(64).optional().describe("A name that the client makes up for its stream of input."),
      offset: Count.optional().describe("Bytes that `writer` sent before these. A repeated byte is dropped."),
      close: Flag.default(false).describe("End the input after these bytes."),
    }),
    body: bytes(),
    response: z.object({ open: z.boolean().describe("Whether the command still takes input.") }),
    rejoins: true,
  },
  resizeCommand: {
    method: "POST",
    path: "/v1/commands/{command}/resize",
    summary: "Resize a command's terminal",
    body: TerminalSize,
  },
  signalCommand: {
    method: "POST",
    path: "/v1/commands/{command}/signal",
    summary: "Send a signal to a command's process group",
    body: z.strictObject({ signal: Signal }),
  },
  killCommand: {
    method: "POST",
    path: "/v1/commands/{command}/kill",
    summary: "Kill every process that a command started, also after it has exited, and wait until they are gone",
    response: Command,
  },
} as const satisfies Routes;
