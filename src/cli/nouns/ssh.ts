import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { Command } from "commander";
import { messageOf } from "../../lib/system-errors.ts";
import { connect } from "../client.ts";
import { eachOf, exitingAsCommand, UsageError } from "../failure.ts";
import { addItem, examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { sshConfig } from "../ssh/settings.ts";
import { ago } from "../text/cells.ts";
import { print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

/** Each has the meaning that it has for ssh. */
type SshFlags = Partial<Record<"t" | "A" | "N", true> & Record<"L" | "R" | "D", string[]>>;

function flagsForSsh(flags: SshFlags): string[] {
  return [
    ...(["t", "A", "N"] as const).flatMap((name) => (flags[name] ? [`-${name}`] : [])),
    ...(["L", "R", "D"] as const).flatMap((name) => (flags[name] ?? []).flatMap((value) => [`-${name}`, value])),
  ];
}

export function registerSsh(program: Command): void {
  program
    .command("ssh")
    .description("log in to a machine with the system's ssh, with no set-up")
    .usage("[options] [user@]<machine> [-- <argv...>]")
    .argument("<machine>")
    .argument("[argv...]")
    .option("-t", "give the command a terminal")
    .option("-A", "let the machine use your ssh-agent")
    .option("-N", "run nothing, and only forward")
    .option("-L <port:host:port>", "forward a local port into the machine (repeatable)", addItem)
    .option("-R <port:host:port>", "forward a port of the machine to here (repeatable)", addItem)
    .option("-D <port>", "serve SOCKS here, and connect from the machine", addItem)
    .addHelpText(
      "after",
      examples("berth ssh dev", "berth ssh user@dev -- ls -l", "berth ssh dev -N -L 5432:localhost:5432"),
    )
    .action(
      exitingAsCommand(async (target: string, argv: string[], flags: SshFlags) =>
        (await import("../ssh/run.ts")).runSsh(connect(), target, flagsForSsh(flags), argv),
      ),
    );

  program
    .command("ssh-config")
    .description("print the configuration that makes `ssh MACHINE.berth` work, for every machine")
    .option("--install", "save it, and include it from ~/.ssh/config")
    .addHelpText("after", examples("berth ssh-config --install", "git fetch dev.berth:/root/app"))
    .action(async ({ install }: { install?: boolean }) => {
      const { installConfig, prepareSsh } = await import("../ssh/setup.ts");
      const lines = sshConfig(await prepareSsh(connect()));
      if (install) progress(`${await installConfig(lines)} includes it. Try: ssh MACHINE.berth`);
      else await print(lines);
    });

  program
    .command("ssh-proxy", { hidden: true })
    .description("carry SSH over the API, as ssh's ProxyCommand")
    .argument("<host>", "MACHINE.berth")
    .option("--url <url>", "the server")
    .option("--socket <path>", "the server's root-only socket")
    .action(async (host: string, { url, socket }: { url?: string; socket?: string }) =>
      (await import("../ssh/run.ts")).runProxy(connect({ url, socketPath: socket }), host),
    );

  registerKeys(program.command("ssh-key").description("public keys that may log in by SSH").usage("add|ls|rm"));
}

async function readPublicKey(file: string): Promise<string> {
  const content = await (file === "-" ? text(process.stdin) : readFile(file, "utf8")).catch((error: unknown) => {
    throw new UsageError(messageOf(error), "name a public key, such as ~/.ssh/id_ed25519.pub");
  });
  // Checked here, so that it never leaves this computer.
  if (!/PRIVATE KEY|^PuTTY-User-Key-File/.test(content)) return content;
  throw new UsageError(`${file} is a private key`, "name its public half, the file that ends in .pub");
}

function registerKeys(key: Command): void {
  key
    .command("add")
    .description("let a public key log in to this project's machines")
    .argument("<file>", "a .pub file, or - for stdin")
    .option("--name <name>", "by default, the key's comment")
    .option(...JSON_FLAG)
    .action(async (file: string, { name, json }: JsonFlag & { name?: string }) => {
      const { sshKeys } = connect();
      const added = await sshKeys.add({ publicKey: await readPublicKey(file), name });
      if (json) return printJson(added);
      await print(added.id);
      const { port, fingerprint } = await sshKeys.gateway();
      progress(`Log in with: ssh -p ${port} [USER+]MACHINE@HOST. The host key is ${fingerprint}.`);
    });

  key
    .command("ls")
    .description("list SSH keys")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) =>
      printListing(await connect().sshKeys.list().toArray(), flags, {
        columns: {
          ID: (row) => row.id,
          NAME: (row) => row.name,
          FINGERPRINT: (row) => row.fingerprint,
          CREATED: (row) => ago(row.createdAt),
        },
      }),
    );

  key
    .command("rm")
    .description("revoke SSH keys, and end their connections")
    .argument("<key...>", "ids, names or fingerprints")
    .action((references: string[]) => {
      const { sshKeys } = connect();
      return eachOf(references, (reference) => sshKeys.delete(reference));
    });
}
