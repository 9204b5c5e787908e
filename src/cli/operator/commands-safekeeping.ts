import { type Command, Option } from "commander";
import type { BackupFlags } from "./backup.ts";
import type { RestoreFlags } from "./restore.ts";

/** `withPoolOptions` adds the flags that `setup` has. Each command loads its code only when it runs. */
export function registerSafekeeping(program: Command, withPoolOptions: (command: Command) => Command): void {
  program
    .command("upgrade")
    .description("after `git pull`: build, migrate and restart the server, while machines keep running")
    .addOption(new Option("--built").hideHelp())
    .action(async (options: { built?: boolean }) => (await import("./upgrade.ts")).upgrade(options));

  program
    .command("backup")
    .description("back up this home to a directory or to S3, writing only what has changed")
    .argument("<dir>", "a directory, or s3://BUCKET/PREFIX")
    .addOption(new Option("--verify", "only check the back-up that is there").conflicts(["repair", "withVaultKey"]))
    .option("--repair", "read everything again, and replace what is damaged")
    .option("--with-vault-key", "include the key that opens the secrets")
    .option("--json", "print the result as JSON")
    .action(async (dir: string, flags: BackupFlags) => (await import("./backup.ts")).backup(dir, flags));

  program
    .command("move-database")
    .description("copy a stopped home's SQLite into the empty PostgreSQL in BERTH_DATABASE_URL, and use that")
    .action(async () => (await import("./move-database.ts")).moveDatabase());

  withPoolOptions(program.command("restore"))
    .description("bring a back-up into an empty home, with its machines archived")
    .argument("<dir>", "a directory, or s3://BUCKET/PREFIX")
    .option("--vault-key <file>", "your copy of the home's vault.key")
    .option("-y, --yes", "install host packages without asking")
    .action(async (dir: string, flags: RestoreFlags) => (await import("./restore.ts")).restore(dir, flags));
}
