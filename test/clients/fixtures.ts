import { test as base } from "../harness/index.ts";
import { type Cli, cliWith } from "./cli.ts";

/** `cli` has the operator's key to a real server, and `dev` is the name of a new machine. */
export const test = base.extend<{ cli: Cli; dev: string }>({
  // Asking for `berth` is what has the machines deleted afterwards.
  cli: ({ server, berth }, use) => use(cliWith({ BERTH_URL: berth.address, BERTH_API_KEY: server.adminKey })),
  dev: ({ machine }, use) => use(machine.name),
});
