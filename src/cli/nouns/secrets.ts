import type { Command } from "commander";
import { connect } from "../client.ts";
import { eachOf, UsageError } from "../failure.ts";
import { addItem, examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";
import { changeNetwork, warnOfWithheld } from "./network.ts";

/** Well above what the server takes. It only keeps a mistaken pipe from filling memory. */
const MAX_INPUT_BYTES = 1024 * 1024;
const HOW = 'pipe it in: printf %s "$TOKEN" | berth secret set NAME --host HOST';

export function registerSecrets(program: Command): void {
  const secret = program
    .command("secret")
    .description("credentials that machines can use and never read")
    .usage("set|ls|rm|grant|revoke");

  secret
    .command("set")
    .description("store or rotate a secret; the value comes from stdin or a hidden prompt")
    .argument("<name>", "also the variable that holds its placeholder")
    .option("--host <rule>", "where it may be sent (repeatable); leave it out to rotate", addItem)
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples(
        "berth secret set API_TOKEN --host api.example.test < token.txt",
        "berth secret set SHOP_GIT --host git.example.test/org/shop.git",
      ),
    )
    // Refused by `set`, as the parser's own error would print them.
    .allowExcessArguments()
    .action(set);

  secret
    .command("ls")
    .description("list secrets, without their values")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) => {
      const secrets = await connect().secrets.list().toArray();
      await printListing(secrets, flags, {
        columns: {
          NAME: (row) => row.name,
          HOSTS: (row) => row.hosts.join(","),
          MACHINES: (row) => row.machines.join(","),
          UPDATED: (row) => ago(row.updatedAt),
        },
        none: "No secrets yet. Store one with: berth secret set NAME --host HOST",
      });
      warnOfWithheld(secrets);
    });

  secret
    .command("rm")
    .description("delete secrets, and take them from every machine")
    .argument("<name...>")
    .action((names: string[]) => {
      const { secrets } = connect();
      return eachOf(names, (name) => secrets.delete(name));
    });

  secret
    .command("grant")
    .description("let a machine use a secret, and reach its hosts")
    .argument("<machine>")
    .argument("<name...>", "NAME, or VAR=NAME to put its placeholder in another variable")
    .option(...JSON_FLAG)
    .action((machine: string, secrets: string[], flags: JsonFlag) => changeNetwork(machine, { secrets }, flags));

  secret
    .command("revoke")
    .description("take a secret from a machine")
    .argument("<machine>")
    .argument("<name...>")
    .option(...JSON_FLAG)
    .action((machine: string, revoke: string[], flags: JsonFlag) => changeNetwork(machine, { revoke }, flags));
}

async function set(name: string, flags: JsonFlag & { host?: string[] }, { args }: Command): Promise<void> {
  // Nothing is quoted or sent: the rest of it is probably the value.
  if (name.includes("=") || args.length > 1)
    throw new UsageError("a secret's value does not go on the command line", HOW);
  const value = await askForSecret(name);
  if (value === "") throw new UsageError("no value was given", HOW);
  const stored = await connect().secrets.set(name, { value, hosts: flags.host });
  if (flags.json) return printJson(stored);
  await print(stored.name);
  if (stored.machines.length === 0) progress(`Let a machine use it with: berth secret grant MACHINE ${stored.name}`);
}

export const askForSecret = (name: string): Promise<string> => (process.stdin.isTTY ? askForValue(name) : readValue());

async function askForValue(name: string): Promise<string> {
  const { password } = await import("@clack/prompts");
  const answer = await password({ message: `Value of ${name}`, output: process.stderr });
  return typeof answer === "string" ? answer : "";
}

async function readValue(): Promise<string> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of process.stdin) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > MAX_INPUT_BYTES) throw new UsageError("the value is too long to go in a header", HOW);
  }
  const text = bytes.toString();
  if (Buffer.from(text).equals(bytes)) return text;
  throw new UsageError("the value is not UTF-8 text", "encode it as the upstream expects it in a header");
}
