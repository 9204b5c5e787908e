import { type Command, Option } from "commander";
import { registerFleet } from "./commands-fleet.ts";
import { registerSafekeeping } from "./commands-safekeeping.ts";
import type { QuickstartOptions } from "./quickstart.ts";
import type { SetupOptions } from "./setup.ts";
import type { UninstallOptions } from "./uninstall.ts";

const withPoolOptions = (command: Command) =>
  command
    .option("--pool-size <size>", "the most that the storage pool may grow to, such as 200G")
    .option("--pool-dir <directory>", "keep the pool in this btrfs directory, in place of a loop file");

const SERVE_FLAGS = `
Flags, each of which can also stand in the home's config.yaml:
  --listen HOST:PORT          the API (default 127.0.0.1:7420)
  --ssh-listen HOST:PORT      SSH (default 127.0.0.1:7422)
  --preview-listen HOST:PORT  a separate address for previews
  --tls-cert FILE             serve HTTPS with this certificate
  --tls-key FILE              and this key
  --allow-private CIDR        a private range that machines' rules may reach; repeatable`;

/** The commands that act on this host, not through the API. Each loads its code only when it runs. */
export function registerOperatorCommands(program: Command): void {
  withPoolOptions(program.command("quickstart"))
    .description("set up this host, start the server, and run a command in a first machine")
    .option("--listen <host:port>", "where the API listens (default: BERTH_URL's port, else 127.0.0.1:7420)")
    .option("--ssh-listen <host:port>", "where SSH to machines listens (default: 127.0.0.1:7422)")
    .action(async (options: QuickstartOptions) => (await import("./quickstart.ts")).quickstart(options));

  withPoolOptions(program.command("setup"))
    .description(
      "install host packages, make the storage pool, build the base image and install systemd units; safe to repeat",
    )
    .option("-y, --yes", "install host packages without asking")
    .option("--with <parts>", "optional parts, separated by commas: gvisor, microvm, agents, desktop")
    .action(async (options: SetupOptions) => (await import("./setup.ts")).setupCommand(options));

  // The flags are passed on as they are, and the server checks them.
  program
    .command("serve")
    .description("run the server in the foreground")
    .addHelpText("after", SERVE_FLAGS)
    .allowUnknownOption()
    .argument("[flags...]")
    .action(async (flags: string[]) => (await import("./serve.ts")).serve(flags));

  registerFleet(program);

  program
    .command("doctor")
    .description("check this host and its Berth, and say how to mend each finding")
    .option("--json", "print the findings as JSON")
    .action(async (options: { json?: boolean }) => (await import("./doctor.ts")).doctor(options));

  registerSafekeeping(program, withPoolOptions);

  program
    .command("down")
    .description("shut down the machines, stop the server and unmount the pool; nothing is deleted")
    .addOption(new Option("--for-systemd").hideHelp())
    .action(async (options: { forSystemd?: boolean }) => (await import("./down.ts")).downCommand(options));

  program
    .command("uninstall")
    .description("stop everything, and delete this home with all its machines, snapshots and keys")
    .option("-y, --yes", "delete without asking")
    .option("--discard-unsent", "also give up writes that have not reached a mounted bucket")
    .action(async (options: UninstallOptions) => (await import("./uninstall.ts")).uninstall(options));
}
