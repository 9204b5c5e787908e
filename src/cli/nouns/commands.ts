import type { Command as GuestCommand } from "@berth/sdk";
import type { Command } from "commander";
import { connect } from "../client.ts";
import { EXIT, eachOf, exitingAsCommand } from "../failure.ts";
import { JSON_FLAG, type JsonFlag, number } from "../flags.ts";
import { copyOutput, reportEnd } from "../session/outcome.ts";
import { runSession } from "../session/session.ts";
import { ago, commandCell } from "../text/cells.ts";
import { print, printJson } from "../text/print.ts";
import { printListing } from "../text/table.ts";
import { detachKeysOption } from "./exec.ts";

export function registerCommands(program: Command): void {
  program
    .command("ps")
    .description("list a machine's commands, newest first")
    .argument("<machine>")
    .option("--running", "only those that have not ended")
    .option("-n, --last <n>", "only the newest n", number)
    .option(...JSON_FLAG)
    .action(listCommands);

  program
    .command("logs")
    .description("print a command's output")
    .argument("<command>", "its id, from `ps` or `exec --detach`")
    .option("-f, --follow", "keep printing until it ends")
    .option("--cursor <n>", "skip this many bytes", number)
    .action(async (id: string, { follow = false, cursor }: { follow?: boolean; cursor?: number }) => {
      const command = await connect().commands.get(id);
      const { lacksEnd } = await copyOutput(command, { follow, cursor });
      if (lacksEnd) process.exitCode = EXIT.failure;
      if (command.state !== "running") reportEnd(command.info);
    });

  program
    .command("attach")
    .description("return to a running command, with its screen as it stands")
    .argument("<command>")
    .option("--no-stdin", "only watch")
    .addOption(detachKeysOption())
    .action(
      exitingAsCommand(async (id: string, { stdin, detachKeys }: { stdin: boolean; detachKeys?: number[] }) => {
        const open = (signal: AbortSignal) => connect().commands.get(id, { signal });
        return (await runSession({ open, input: stdin, detachKeys, redraw: true })).exitCode;
      }),
    );

  program
    .command("wait")
    .description("wait for a command to end; print its exit code, and exit with it")
    .argument("<command>")
    .option(...JSON_FLAG)
    .action(
      exitingAsCommand(async (id: string, { json }: JsonFlag) => {
        const ended = await (await connect().commands.get(id)).wait();
        if (json) await printJson(ended);
        else if (ended.exitCode !== null) await print(String(ended.exitCode));
        return reportEnd(ended);
      }),
    );

  program
    .command("kill")
    .description("kill a command and every process that it started")
    .argument("<command...>")
    .option("-s, --signal <signal>", "only send this signal to its process group, such as TERM or HUP")
    .action((ids: string[], { signal }: { signal?: string }) => {
      const berth = connect();
      return eachOf(ids, async (id) => {
        const command = await berth.commands.get(id);
        await (signal === undefined ? command.kill() : command.signal(signal));
      });
    });
}

async function listCommands(machine: string, flags: JsonFlag & { running?: boolean; last?: number }) {
  const { commands } = connect().machines.ref(machine);
  const rows: GuestCommand[] = [];
  for await (const command of commands.list({ state: flags.running ? "running" : undefined })) {
    if (rows.length >= (flags.last ?? Number.POSITIVE_INFINITY)) break;
    rows.push(command);
  }
  await printListing(rows, flags, {
    columns: {
      ID: (command) => command.id,
      STATE: (command) => command.state,
      EXIT: (command) => command.exitCode,
      STARTED: (command) => ago(command.startedAt),
      USER: (command) => command.user,
      COMMAND: (command) => commandCell(command) + (command.reason ? `  (${command.reason})` : ""),
    },
  });
}
