import type { Scope } from "@berth/sdk";
import { type Command, Option } from "commander";
import { connect } from "../client.ts";
import { eachOf } from "../failure.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

export function registerAccess(program: Command): void {
  registerKeys(program.command("key").description("API keys").usage("create|ls|rm"));
  registerProjects(
    program.command("project").description("projects, which never see each other's objects").usage("create|ls|rm"),
  );
}

function registerKeys(key: Command): void {
  const scopes = "read looks, operate (the default) also changes and runs things, admin also manages keys";
  key
    .command("create")
    .description("create a key, and print it this once")
    .argument("[name]")
    .addOption(new Option("--scope <scope>", scopes).choices(["read", "operate", "admin"]))
    .option("--operator", "an admin key that also manages projects and the host's storage")
    .option("--e2b", "start it with e2b_, which some of E2B's clients insist on")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth key create ci", "berth key create dashboard --scope read --project web"))
    .action(
      async (name: string | undefined, flags: JsonFlag & { scope?: Scope; operator?: boolean; e2b?: boolean }) => {
        const { operator, scope = operator ? "admin" : undefined } = flags;
        const made = await connect().keys.create({ name, scope, operator, e2b: flags.e2b });
        if (flags.json) return printJson(made);
        await print(made.key);
        progress(`This ${made.scope} key of project ${made.project} is not shown again.`);
      },
    );

  key
    .command("ls")
    .description("list keys")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) =>
      printListing(await connect().keys.list().toArray(), flags, {
        columns: {
          ID: (row) => row.id,
          NAME: (row) => row.name,
          PROJECT: (row) => row.project,
          SCOPE: (row) => (row.operator ? `${row.scope},operator` : row.scope),
          KEY: (row) => `${row.prefix}...`,
          CREATED: (row) => ago(row.createdAt),
        },
      }),
    );

  key
    .command("rm")
    .description("revoke keys")
    .argument("<key...>", "ids or names")
    .action((references: string[]) => {
      const { keys } = connect();
      return eachOf(references, (reference) => keys.delete(reference));
    });
}

function registerProjects(project: Command): void {
  project
    .command("create")
    .description("create a project")
    .argument("<name>")
    .option(...JSON_FLAG)
    .action(async (name: string, { json }: JsonFlag) => {
      const made = await connect().projects.create({ name });
      if (json) return printJson(made);
      await print(made.name);
      progress(`Give it a key with: berth key create --project ${made.name}`);
    });

  project
    .command("ls")
    .description("list the projects that this key can see")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) =>
      printListing(await connect().projects.list().toArray(), flags, {
        columns: { NAME: (row) => row.name, ID: (row) => row.id, CREATED: (row) => ago(row.createdAt) },
      }),
    );

  project
    .command("rm")
    .description("delete projects that have no machines or snapshots, with their keys")
    .argument("<project...>")
    .action((references: string[]) => {
      const { projects } = connect();
      return eachOf(references, (reference) => projects.delete(reference));
    });
}
