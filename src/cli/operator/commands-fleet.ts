import { Argument, type Command } from "commander";
import type { Role } from "../../host/remote/credentials.ts";

const HOST_FLAGS = `
Flags:
  --listen HOST:PORT    where the fleet's servers reach it (default 127.0.0.1:7424)
  --cert FILE           its certificate (default: BERTH_FLEET_CERT, else fleet.pem in the home)
  --allow-private CIDR  a private range that machines' rules may reach; repeatable`;

/** Each command loads its code only when it runs. */
export function registerFleet(program: Command): void {
  // The flags are passed on as they are, and the host checks them.
  program
    .command("host")
    .description("run machines for a fleet's servers, in the foreground")
    .addHelpText("after", HOST_FLAGS)
    .allowUnknownOption()
    .argument("[flags...]")
    .action(async (flags: string[]) => (await import("./serve.ts")).serve(flags, "host"));

  const cert = program.command("cert").description("make the certificates by which a fleet's members know each other");
  cert
    .command("init")
    .description("make a fleet's authority in a directory")
    .argument("<dir>")
    .action(async (dir: string) => (await import("./certificates.ts")).init(dir));
  cert
    .command("issue")
    .description("make the certificate of a host or a server, as DIR/ROLE-NAME.pem")
    .argument("<dir>", "where the authority is")
    .addArgument(new Argument("<role>").choices(["host", "server"]))
    .argument("<name>")
    .option("--days <n>", "how long it is valid (default: 730)")
    .option("--renew", "replace the file if it exists")
    .action(async (dir: string, role: Role, name: string, flags: { days?: string; renew?: boolean }) =>
      (await import("./certificates.ts")).issue(dir, { role, name }, flags),
    );
}
