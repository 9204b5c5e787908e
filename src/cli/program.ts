import { Command } from "commander";
import { VERSION } from "../contract/version.ts";
import { printableLines } from "../lib/printable.ts";
import { acceptProject } from "./client.ts";
import { registerAccess } from "./nouns/access.ts";
import { registerAgent } from "./nouns/agent.ts";
import { registerBrowser } from "./nouns/browser.ts";
import { registerCommands } from "./nouns/commands.ts";
import { registerCompletion } from "./nouns/completion.ts";
import { registerConsole } from "./nouns/console.ts";
import { registerDesktop } from "./nouns/desktop.ts";
import { registerEffects } from "./nouns/effects.ts";
import { registerEnvironments } from "./nouns/environments.ts";
import { registerEval } from "./nouns/eval.ts";
import { registerExec } from "./nouns/exec.ts";
import { registerFiles } from "./nouns/files.ts";
import { registerForks } from "./nouns/forks.ts";
import { registerHosts } from "./nouns/hosts.ts";
import { registerImages } from "./nouns/images.ts";
import { registerLogin } from "./nouns/login.ts";
import { registerMachines } from "./nouns/machines.ts";
import { registerMcp } from "./nouns/mcp.ts";
import { registerMemory } from "./nouns/memory.ts";
import { registerNetwork } from "./nouns/network.ts";
import { registerOnce } from "./nouns/once.ts";
import { registerPorts } from "./nouns/ports.ts";
import { registerQuotas } from "./nouns/quotas.ts";
import { registerRebuild } from "./nouns/rebuild.ts";
import { registerSecrets } from "./nouns/secrets.ts";
import { registerServices } from "./nouns/services.ts";
import { registerSnapshots } from "./nouns/snapshots.ts";
import { registerSsh } from "./nouns/ssh.ts";
import { registerStorage } from "./nouns/storage.ts";
import { registerTasks } from "./nouns/tasks.ts";
import { registerTimeline } from "./nouns/timeline.ts";
import { registerUsage } from "./nouns/usage.ts";
import { registerVolumes } from "./nouns/volumes.ts";
import { print } from "./text/print.ts";

/** In the order of the help. All of these load on every run, so each imports what is heavy only as it needs it. */
const CLIENT_COMMANDS: [heading: string, register: (program: Command) => void][] = [
  ["Machines:", registerMachines],
  ["Machines:", registerRebuild],
  ["Commands:", registerExec],
  ["Commands:", registerCommands],
  ["Commands:", registerTimeline],
  ["Commands:", registerEval],
  ["Commands:", registerAgent],
  ["Files:", registerFiles],
  ["Services and ports:", registerServices],
  ["Services and ports:", registerPorts],
  ["Desktop:", registerDesktop],
  ["Desktop:", registerBrowser],
  ["SSH:", registerSsh],
  ["Snapshots and forks:", registerSnapshots],
  ["Snapshots and forks:", registerForks],
  ["Tasks:", registerTasks],
  ["Tasks:", registerMemory],
  ["Tasks:", registerOnce],
  ["Network and secrets:", registerNetwork],
  ["Network and secrets:", registerSecrets],
  ["Effects:", registerEffects],
  ["Images and space:", registerEnvironments],
  ["Images and space:", registerImages],
  ["Images and space:", registerVolumes],
  ["Images and space:", registerStorage],
  ["Hosts:", registerHosts],
  ["Usage and cost:", registerUsage],
  ["Usage and cost:", registerQuotas],
  ["Access:", registerConsole],
  ["Access:", registerMcp],
  ["Access:", registerLogin],
  ["Access:", registerAccess],
];

const FOOTER = `
Get started:
  berth create dev
  berth exec dev -- uname -a
  berth shell dev

BERTH_URL and BERTH_API_KEY name the server and the key; \`berth login\` saves both.
Root on the server's host needs neither. For more on a command: berth help COMMAND`;

/** The program inside a machine has no operator's commands, and a footer of its own. */
export function buildProgram(options: {
  registerOperatorCommands?: (program: Command) => void;
  footer?: string;
  /** The command that is about to run. If it is a client's, those after it are left out, which saves time. */
  upTo?: string | undefined;
}): Command {
  const program = new Command("berth")
    .description("A persistent Linux computer for each AI agent.")
    .version(`berth ${VERSION}`, "-V, --version", "print the version")
    .helpOption("-h, --help", "show this help")
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(printableLines(text.replace(/^error:/, "berth:"))) })
    .configureHelp({ subcommandTerm: (command) => `${command.name()} ${command.usage()}`.replace(" [options]", "") })
    .addHelpText("after", options.footer ?? FOOTER);

  const hasEnough = (): boolean => program.commands.some((command) => command.name() === options.upTo);
  for (const [heading, register] of CLIENT_COMMANDS) if (!hasEnough()) register(program.commandsGroup(heading));
  for (const command of family(program)) acceptProject(command);

  if (!hasEnough()) options.registerOperatorCommands?.(program.commandsGroup("Running a server (as root):"));
  program
    .commandsGroup("About:")
    .command("version")
    .description("print this client's version")
    .option("--json", "print it as JSON")
    .action(({ json }: { json?: boolean }) => print(json ? JSON.stringify({ version: VERSION }) : `berth ${VERSION}`));
  registerCompletion(program);
  program.helpCommand("help [command]", "show a command's help");

  for (const command of family(program)) command.showHelpAfterError(`hint: see \`${pathOf(command)} --help\``);
  return program;
}

function family(command: Command): Command[] {
  return [command, ...command.commands.flatMap(family)];
}

function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}
