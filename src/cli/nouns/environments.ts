import type { BuildEvent } from "@berth/sdk";
import type { Command } from "commander";
import { printableLines } from "../../lib/printable.ts";
import { connect } from "../client.ts";
import { eachOf, interruptible, isCode } from "../failure.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { note, print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

interface BuildFlags extends JsonFlag {
  refresh?: boolean;
  cache: boolean;
  within?: string;
  live?: boolean;
  check?: boolean;
  quiet?: boolean;
}

export function registerEnvironments(program: Command): void {
  const env = program
    .command("env")
    .description("recipes that are built once, for machines to start from")
    .usage("build|ls|rm|schema");
  env
    .command("build")
    .description("build an environment, running only the steps that are not cached")
    .argument("[file]", "the recipe, or the directory of its berth.yaml", ".")
    .option("--refresh", "move to the newest commit of the repository's branch or tag")
    .option("--no-cache", "refresh, and run every step again")
    .option("--live", "start its services, and keep memory too, as `live: true` does")
    .option("--within <directory>", "let it copy files from anywhere in here (default: the recipe's directory)")
    .option("--check", "only read the recipe, and print it as JSON")
    .option("-q, --quiet", "show no log")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth env build", "berth create dev --env shop"))
    .action(build);
  env
    .command("ls")
    .description("list environments")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) =>
      printListing(await connect().environments.list().toArray(), flags, {
        columns: {
          NAME: (each) => each.name,
          IMAGE: (each) => each.image,
          COMMIT: (each) => each.commit?.slice(0, 12) ?? "",
          MACHINES: (each) => each.machines,
          BUILT: (each) => ago(each.builtAt),
        },
        none: "No environments yet. Write a berth.yaml, and run: berth env build",
      }),
    );
  env
    .command("rm")
    .description("delete environments and their cache; their machines stay")
    .argument("<environment...>")
    .action(async (names: string[]) => {
      const { environments } = connect();
      await eachOf([...new Set(names)], async (name) => {
        await environments.delete(name);
        progress(`Deleted ${name}`);
      });
    });
  env
    .command("schema")
    .description("print the JSON Schema of berth.yaml, for editors")
    .action(async () => printJson((await import("../../contract/recipe-schema.ts")).recipeSchema()));
}

/** Writes the log to stderr. A step's output is a guest's, so it drives no terminal. */
function createLog() {
  let midLine = false;
  let hasOutput = false;
  function endLine(): void {
    if (midLine) process.stderr.write("\n");
    midLine = false;
  }
  return {
    endLine,
    hasOutput: () => hasOutput,
    show: (event: BuildEvent): void => {
      if (event.type === "step") {
        endLine();
        hasOutput = false;
        note(`[${event.number}/${event.of}] ${event.title}${event.cached ? " (cached)" : ""}`);
      } else if (event.text !== "") {
        // oxlint-disable-next-line no-control-regex -- colours are dropped, and any other sequence is shown as text.
        const text = printableLines(event.text.replace(/\x1b\[[\d;]*[mK]/g, "").replace(/\r+\n?/g, "\n"));
        process.stderr.write(text);
        [midLine, hasOutput] = [!text.endsWith("\n"), true];
      }
    },
  };
}

async function build(path: string, flags: BuildFlags): Promise<void> {
  const { recipe, directory, locate } = await (await import("../recipe-file.ts")).readRecipe(path);
  if (flags.live) recipe.live = true;
  if (flags.check) return printJson(recipe);
  const log = createLog();
  const options = { directory, within: flags.within ?? directory, refresh: flags.refresh, noCache: !flags.cache };
  await interruptible(async (signal) => {
    try {
      const built = await connect().environments.build(recipe, {
        ...options,
        signal,
        onEvent: flags.quiet ? undefined : log.show,
      });
      log.endLine();
      if (flags.json) await printJson(built);
      else await print(built.name);
      progress(`Built. Start a machine from it with: berth create --env ${built.name}`);
    } catch (error) {
      log.endLine();
      // The end of the output is on the screen already.
      if (log.hasOutput() && isCode(error, "build_failed") && error instanceof Error)
        error.message = error.message.replace(/\n.*/s, "");
      throw locate(error);
    }
  });
}
