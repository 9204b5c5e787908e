import type { Command } from "commander";
import { connect } from "../client.ts";
import { parsePlace } from "../copy/place.ts";
import { interruptible, UsageError } from "../failure.ts";
import { examples } from "../flags.ts";
import { pour } from "../text/print.ts";

const USER_FLAG = [
  "-u, --user <user>",
  "owns what is created in a machine, and relative paths start at its home",
] as const;

const COPY_RULES = `
Either side may be MACHINE:PATH, and the source may be a file of a snapshot, MACHINE@SNAPSHOT:PATH.
Modes and links are kept. If the destination is a directory, or ends in /, the source goes inside it;
a source that ends in /. stands for its contents. - is stdin or stdout: a file's bytes, or a directory's tar.`;

export function registerFiles(program: Command): void {
  program
    .command("cp")
    .description("copy a file or a tree to, from or between machines")
    .argument("<source>")
    .argument("<destination>")
    .option("-L, --follow", "if the source is a link, copy what it points to")
    .option(...USER_FLAG)
    .addHelpText("after", COPY_RULES)
    .addHelpText(
      "after",
      examples(
        "berth cp ./app dev:/root/",
        "berth cp dev:/root/app/dist/. ./public",
        "berth cp dev@before:/etc/hosts dev:/etc/hosts",
        "date | berth cp - dev:/tmp/now",
      ),
    )
    .action(async (source: string, destination: string, flags: { follow?: boolean; user?: string }) => {
      const { copy } = await import("../copy/copy.ts");
      const [from, to] = [parsePlace(source), parsePlace(destination)];
      await interruptible((signal) => copy(connect(), { from, to, ...flags, signal }));
    });

  program
    .command("cat")
    .description("print a file of a machine, or of a snapshot without starting it")
    .argument("<file...>", "MACHINE:PATH, or MACHINE@SNAPSHOT:PATH")
    .option(...USER_FLAG)
    .action(async (files: string[], { user }: { user?: string }) => {
      const berth = connect();
      const sources = files.map((file) => {
        const place = parsePlace(file);
        if (place.kind === "machine") return berth.machines.ref(place.machine).files.stream(place.path, { user });
        if (place.kind === "snapshot") return berth.snapshots.stream(place.snapshot, place.path);
        throw new UsageError(`${file} names no machine`, "berth cat dev:/etc/os-release");
      });
      for (const source of sources) await pour(source);
    });
}
