import { commandRoutes } from "../../../contract/api/commands.ts";
import { killCommand, resizeTerminal, signalCommand, writeInput } from "../../../core/commands/control.ts";
import { exec } from "../../../core/commands/exec.ts";
import { getCommand, getResult, getScreen, readOutput } from "../../../core/commands/output.ts";
import { listCommands, presentCommand } from "../../../core/commands/rows.ts";
import { startCommand } from "../../../core/commands/start.ts";
import { implement } from "../endpoint.ts";

export const commands = implement(commandRoutes, {
  exec: ({ core, caller, params, body, signal }) => exec(core, caller, params.machine, body, signal),
  async startCommand({ core, caller, params, body }) {
    const { row, created } = await startCommand(core, caller, params.machine, body);
    return { ...presentCommand(row), created };
  },
  listCommands: ({ core, caller, params, query }) => listCommands(core, caller, params.machine, query),
  getCommand: ({ core, caller, params, query, signal }) =>
    getCommand(core, caller, params.command, { ...query, signal }),
  getCommandResult: ({ core, caller, params, query, signal }) => getResult(core, caller, params.command, query, signal),
  async readCommandOutput({ core, caller, params, query, signal }) {
    const events = await readOutput(core, caller, params.command, { ...query, signal });
    return (async function* encoded() {
      for await (const event of events) {
        yield event.type === "output" ? { ...event, data: Buffer.from(event.data).toString("base64") } : event;
      }
    })();
  },
  getCommandScreen: ({ core, caller, params }) => getScreen(core, caller, params.command),
  writeCommandInput: ({ core, caller, params, query, body, signal }) =>
    writeInput(core, caller, params.command, { ...query, content: body, signal }),
  resizeCommand: ({ core, caller, params, body }) => resizeTerminal(core, caller, params.command, body),
  signalCommand: ({ core, caller, params, body }) => signalCommand(core, caller, params.command, body.signal),
  killCommand: ({ core, caller, params }) => killCommand(core, caller, params.command),
});
