import type { Forward } from "@berth/sdk";
import { type Command, InvalidArgumentError, Option } from "commander";
import { connect } from "../client.ts";
import { reportFailure, UsageError } from "../failure.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { until } from "../text/cells.ts";
import { print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

interface UrlFlags extends JsonFlag {
  expires?: string;
  public?: boolean;
  revoke?: boolean;
}

interface Mapping {
  localPort: number;
  port: number;
}

export function portNumber(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port must be from 1 to 65535.");
}

function addMapping(text: string, mappings: Mapping[] = []): Mapping[] {
  const [local = "", remote = local, ...rest] = text.split(":");
  if (rest.length > 0) throw new InvalidArgumentError("It must be PORT or LOCAL:PORT.");
  return [...mappings, { port: portNumber(remote), localPort: local === "0" ? 0 : portNumber(local) }];
}

export function registerPorts(program: Command): void {
  program
    .command("url")
    .description("print a link to a machine's port; with no port, list those that are open")
    .argument("<machine>")
    .argument("[port]", "also one that is bound to the machine's loopback", portNumber)
    .addOption(
      new Option("--expires <duration>", "make a share link that lasts this long").conflicts(["public", "revoke"]),
    )
    .addOption(new Option("--public", "let anybody in, until --revoke").conflicts("revoke"))
    .option("--revoke", "end the port's links and its public switch")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth url dev 3000", "berth url dev 3000 --expires 2h"))
    .action(url);

  program
    .command("forward")
    .description("carry local TCP ports to a machine's, until Ctrl-C")
    .argument("<machine>")
    .argument("<[local:]port...>", "it listens on 127.0.0.1; a local port of 0 takes any that is free", addMapping)
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth forward dev 5432", "berth forward dev 8080:80 6379"))
    .action(forward);
}

async function url(machine: string, port: number | undefined, flags: UrlFlags): Promise<void> {
  const { previews } = connect().machines.ref(machine);
  if (port === undefined) {
    if (flags.expires !== undefined || flags.public || flags.revoke)
      throw new UsageError("that needs a port", `\`berth url ${machine}\` lists those that are open`);
    return printListing(await previews.list(), flags, {
      columns: {
        PORT: (preview) => preview.port,
        PUBLIC: (preview) => (preview.public ? "yes" : "no"),
        SHARED: (preview) => preview.shareLinks,
        PRIVATE: (preview) => preview.privateLinks,
        URL: (preview) => preview.url,
      },
      none: `no links yet: berth url ${machine} PORT`,
    });
  }
  if (flags.revoke) return previews.revoke(port);
  const link = await previews.link(port, { expires: flags.expires, public: flags.public });
  await (flags.json ? printJson(link) : print(link.url));
  if (link.access === "public") progress(`anybody can open it, until: berth url ${machine} ${port} --revoke`);
  else progress(`whoever has this link gets in; it ends ${until(link.expiresAt)}`);
}

async function forward(reference: string, mappings: Mapping[], { json }: JsonFlag): Promise<void> {
  const machine = await connect().machines.get(reference);
  const forwards: (Forward & { port: number })[] = [];
  try {
    for (const { localPort, port } of mappings) {
      forwards.push({ ...(await machine.forward(port, { localPort, onError: reportFailure })), port });
    }
  } catch (error) {
    for (const each of forwards) each.close();
    throw error;
  }
  if (json) await printJson(forwards.map(({ localPort, port }) => ({ localPort, port })));
  else await print(forwards.map(({ localPort, port }) => `127.0.0.1:${localPort} -> ${machine.name}:${port}`));
  progress("press Ctrl-C to stop");
  // The listeners keep the process alive until a signal ends it.
  await new Promise(() => {});
}
