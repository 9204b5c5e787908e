import type { Service } from "@berth/sdk";
import type { Command } from "commander";
import { connect } from "../client.ts";
import { eachOf, UsageError } from "../failure.ts";
import { addVariable, examples, JSON_FLAG, type JsonFlag, number } from "../flags.ts";
import { commandCell } from "../text/cells.ts";
import { print, printJson, progress, write } from "../text/print.ts";
import { printListing } from "../text/table.ts";
import { portNumber } from "./ports.ts";

interface WaitFlags extends JsonFlag {
  wait?: string | false;
}

interface AddFlags extends WaitFlags {
  port?: number;
  readyPath?: string;
  shell?: string;
  cwd?: string;
  e?: Record<string, string>;
  user?: string;
  replace?: boolean;
}

const servicesOf = (machine: string) => connect().machines.ref(machine).services;

const waitOf = ({ wait }: WaitFlags) => (wait === false ? 0 : wait);

function withWaitFlags(command: Command): Command {
  return command
    .option("--wait <duration>", "fail unless it is ready within this long (default: 60s)")
    .option("--no-wait", "return at once")
    .option(...JSON_FLAG);
}

export function registerServices(program: Command): void {
  const service = program.command("service").description("keep programs running, in this boot and every later one");

  withWaitFlags(
    service
      .command("add")
      .description("start a service, and wait until it is ready")
      .usage("[options] <machine> <name> -- <argv...>")
      .argument("<machine>")
      .argument("<name>")
      .argument("[argv...]")
      .option("-p, --port <port>", "it is ready once this port takes a connection", portNumber)
      .option("--ready-path <path>", "it is ready once a GET of this path answers with a status below 400")
      .option("--shell <line>", "run this line in a shell, in place of ARGV")
      .option("--cwd <dir>", "start in this directory (default: the user's home)")
      .option("-e <K=V>", "set a variable, beside the machine's own (repeatable)", addVariable)
      .option("-u, --user <user>", "run as this user (default: root)")
      .option("--replace", "take the place of a different service of this name"),
  )
    .addHelpText("after", examples("berth service add dev web --port 3000 --cwd /root/app -- npm run dev"))
    .action(add);

  service
    .command("ls")
    .description("list a machine's services, without waking it")
    .argument("<machine>")
    .option(...JSON_FLAG)
    .action(list);

  service
    .command("logs")
    .description("print a service's output")
    .argument("<machine>")
    .argument("<name>")
    .option("-f, --follow", "keep printing")
    .option("--cursor <n>", "skip this many bytes", number)
    .action(async (machine: string, name: string, { follow, cursor }: { follow?: boolean; cursor?: number }) => {
      for await (const { data } of servicesOf(machine).logs(name, { follow, cursor }))
        await write(process.stdout, data);
    });

  withWaitFlags(
    service
      .command("restart")
      .description("stop a service and start it again")
      .argument("<machine>")
      .argument("<name>"),
  ).action(async (machine: string, name: string, flags: WaitFlags) => {
    await report(machine, await servicesOf(machine).restart(name, { wait: waitOf(flags) }), flags);
  });

  service
    .command("rm")
    .description("stop services and forget them")
    .argument("<machine>")
    .argument("<name...>")
    .action((machine: string, names: string[]) => {
      const services = servicesOf(machine);
      return eachOf(names, (name) => services.remove(name));
    });
}

async function add(machine: string, name: string, argv: string[], flags: AddFlags): Promise<void> {
  const { port, readyPath, shell, cwd, e: env, user, replace } = flags;
  if (argv.length > 0 === (shell !== undefined)) {
    throw new UsageError(
      "a service needs either a command after -- or --shell",
      `berth service add ${machine} ${name} -- npm run dev`,
    );
  }
  const settings = { port, readyPath, cwd, env, user, replace, wait: waitOf(flags) };
  await report(machine, await servicesOf(machine).add(name, shell ?? argv, settings), flags);
}

async function report(machine: string, service: Service, { json }: JsonFlag): Promise<void> {
  await (json ? printJson(service) : print(service.name));
  if (service.state === "stopped" || service.state === "asleep") progress(`it starts when ${machine} next runs`);
  else if (service.state === "ready" && service.port)
    progress(`ready; for a link: berth url ${machine} ${service.port}`);
}

async function list(machine: string, flags: JsonFlag): Promise<void> {
  await printListing(await servicesOf(machine).list().toArray(), flags, {
    columns: {
      NAME: (service) => service.name,
      STATE: (service) => service.state,
      PORT: (service) => service.port,
      RESTARTS: (service) => service.restarts,
      EXIT: ({ lastExit }) => lastExit && (lastExit.signal ?? lastExit.code ?? "error"),
      COMMAND: commandCell,
    },
    none: `no services yet: berth service add ${machine} web --port 3000 -- npm run dev`,
  });
}
