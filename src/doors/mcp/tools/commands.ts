import { z } from "zod";
import { Exec } from "../../../contract/api/commands.ts";
import { killCommand } from "../../../core/commands/control.ts";
import { exec } from "../../../core/commands/exec.ts";
import { describeCommand, LONGEST_WAIT } from "../command-output.ts";
import { checked, tool } from "../tool.ts";
import { machine, path } from "./arguments.ts";

const wait = z.number().min(0).max(3600).default(LONGEST_WAIT);

export const execTool = tool({
  name: "exec",
  description:
    "Run a Bash command as root in a machine. Each call is a new shell in /root. It returns the exit code and the head and tail " +
    "of the output. A command that outlasts `wait` keeps running, and a later result tells you when it has ended.",
  input: z.object({
    machine,
    command: z.string(),
    cwd: path.optional(),
    stdin: z.string().optional(),
    wait: wait.describe("Seconds to wait for it. Use 0 for a server or another background job."),
    timeout: z.number().optional().describe("Seconds after which it is killed, with its children."),
    why: z.string().optional().describe("What it is for. Kept on the timeline, and shown by memory's `tried`."),
    once: z
      .string()
      .optional()
      .describe("A key for what must happen once in this task. A repeat returns the first result."),
  }),
  async run({ machine: reference, command: shell, wait: seconds, ...rest }, context) {
    const { core, caller, signal } = context;
    const { id } = await exec(
      core,
      caller,
      reference,
      checked(Exec, { ...rest, shell, wait: 0, maxOutput: 0 }),
      signal,
    );
    const { status, output } = await describeCommand(context, id, { wait: seconds });
    return [status, output].filter(Boolean).join("\n");
  },
});

export const outputTool = tool({
  name: "output",
  description: "Read more of a command's output, wait for a running command, or kill it.",
  input: z.object({
    command: z.string().describe("The command's id."),
    cursor: z.int().min(0).optional().describe("Read on from here. Without it, you get the head and the tail."),
    wait: wait.describe("Seconds to wait for it to end."),
    kill: z.boolean().optional().describe("End it first, with its children."),
  }),
  async run({ command, kill, ...rest }, context) {
    if (kill) await killCommand(context.core, context.caller, command);
    const { status, output } = await describeCommand(context, command, {
      ...rest,
      fromHead: rest.cursor !== undefined,
    });
    return [status, output].filter(Boolean).join("\n");
  },
});
