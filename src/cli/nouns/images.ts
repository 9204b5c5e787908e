import type { AddImageOptions, Image } from "@berth/sdk";
import type { Command } from "commander";
import { formatSize } from "../../contract/units.ts";
import { printable } from "../../lib/printable.ts";
import { connect } from "../client.ts";
import { eachOf, interruptible } from "../failure.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { print, printJson } from "../text/print.ts";
import { endProgress, showProgress } from "../text/steps.ts";
import { printListing } from "../text/table.ts";
import { askForSecret } from "./secrets.ts";

interface AddFlags extends JsonFlag {
  maxSize?: string;
  mirror?: string;
  username?: string;
  insecure?: boolean;
}

const MAX_SIZE_FLAG = ["--max-size <size>", "refuse it if it unpacks to more than this (default: 20G)"] as const;

export function registerImages(program: Command): void {
  const image = program
    .command("image")
    .description("the base file systems that machines start from")
    .usage("ls|build|pull|import|rm");

  image
    .command("ls")
    .description("list images")
    .option(...JSON_FLAG)
    .action(list);

  image
    .command("build")
    .description("build one of Berth's own images afresh, and print its name")
    .argument("<recipe>", "debian-13, ubuntu-24.04, agents or desktop")
    .option("--mirror <url>", "an apt mirror, in place of the host's")
    .option(...JSON_FLAG)
    .action((recipe: string, { mirror, json }: AddFlags) =>
      add(json, (options) => connect().images.build(recipe, { mirror, ...options })),
    );

  image
    .command("pull")
    .description("have the server fetch an image from a registry, and print its name")
    .argument("<reference>", "[REGISTRY/]NAME[:TAG][@DIGEST]")
    .argument("[name]", "default: the reference")
    .option("--username <name>", "log in for this pull; the password comes from stdin or a hidden prompt")
    .option("--insecure", "accept plain HTTP, and a certificate that the host does not trust")
    .option(...MAX_SIZE_FLAG)
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples("berth image pull ubuntu:24.04", "berth image pull registry.example.test/shop:7 --username ci < token"),
    )
    .action(async (reference: string, name: string | undefined, { username, insecure, maxSize, json }: AddFlags) => {
      const login =
        username === undefined
          ? undefined
          : { username, password: (await askForSecret(`the password of ${username}`)).replace(/\r?\n$/, "") };
      await add(json, (options) => connect().images.pull(reference, { name, login, insecure, maxSize, ...options }));
    });

  image
    .command("import")
    .description("add a `docker save` archive, an OCI archive or a root tarball, and print its name")
    .argument("<file>", "- for stdin")
    .argument("[name]", "default: its name in the archive")
    .option(...MAX_SIZE_FLAG)
    .option(...JSON_FLAG)
    .addHelpText("after", examples("docker save shop:7 | berth image import -", "berth image import root.tar.xz tiny"))
    .action((file: string, name: string | undefined, { maxSize, json }: AddFlags) =>
      add(json, (options) =>
        connect().images.import(file === "-" ? process.stdin : file, { name, maxSize, ...options }),
      ),
    );

  image
    .command("rm")
    .description("remove images that no machine, snapshot or environment uses")
    .argument("<image...>", "a name or a digest")
    .action((references: string[]) => {
      const { images } = connect();
      return eachOf(references, (reference) => images.delete(reference));
    });
}

async function list(flags: JsonFlag): Promise<void> {
  const images = await connect().images.list().toArray();
  const isReplaced = (image: Image) =>
    image.source !== "export" &&
    image !== images.find((other) => other.name === image.name && other.source !== "export");
  await printListing(images, flags, {
    columns: {
      NAME: (image) => image.name + (isReplaced(image) ? " (replaced)" : ""),
      DIGEST: (image) => image.digest.slice(0, 12),
      SIZE: (image) => formatSize(image.bytes),
      CREATED: (image) => ago(image.createdAt),
      SOURCE: (image) => image.source,
    },
    none: "No images. Build the base image with: sudo berth setup",
  });
}

async function add(json: boolean | undefined, make: (options: AddImageOptions) => Promise<Image>): Promise<void> {
  const onProgress: AddImageOptions["onProgress"] = ({ stage, detail }) =>
    showProgress(printable(stage), detail && printable(detail));
  await interruptible(async (signal) => {
    const image = await make({ signal, onProgress }).finally(endProgress);
    await (json ? printJson(image) : print(image.name));
  });
}
