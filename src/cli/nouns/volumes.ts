import type { Command } from "commander";
import { formatSize } from "../../contract/units.ts";
import { connect } from "../client.ts";
import { eachOf } from "../failure.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

export function registerVolumes(program: Command): void {
  const volume = program
    .command("volume")
    .description("storage that outlives machines, and that they can share")
    .usage("create|ls|rm");

  volume
    .command("create")
    .description("make an empty volume")
    .argument("<name>")
    .option("--size <size>", "how much it may hold (default: 10G)")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth volume create data --size 50G", "berth create dev --mount data:/data"))
    .action(async (name: string, { size, json }: JsonFlag & { size?: string }) => {
      const made = await connect().volumes.create({ name, size });
      if (json) return printJson(made);
      await print(made.name);
      progress(`Mount it with: berth create --mount ${made.name}:/PATH`);
    });

  volume
    .command("ls")
    .description("list volumes")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) =>
      printListing(await connect().volumes.list().toArray(), flags, {
        columns: {
          NAME: (row) => row.name,
          USED: (row) => (row.used === null ? "?" : formatSize(row.used)),
          SIZE: (row) => formatSize(row.size),
          MACHINES: (row) => row.machines.join(","),
          CREATED: (row) => ago(row.createdAt),
        },
        none: "No volumes yet. Make one with: berth volume create NAME",
      }),
    );

  volume
    .command("rm")
    .description("delete volumes that no machine mounts, with all their files")
    .argument("<volume...>")
    .action((names: string[]) => {
      const { volumes } = connect();
      return eachOf(names, (name) => volumes.delete(name));
    });
}
