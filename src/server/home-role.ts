// A server stops the machines that its database does not name. So a home is a server's or a fleet's host's, never both.
import { existsSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { BerthError } from "../contract/errors.ts";
import { isHostsHome } from "../host/remote/identity.ts";
import type { Home } from "../lib/home.ts";

function hasMachinesOfItsOwn(home: Home): boolean {
  if (!existsSync(home.database) || existsSync(home.databaseUrl)) return false;
  using database = new DatabaseSync(home.database, { readOnly: true, timeout: 5000 });
  if (!database.prepare("select 1 from sqlite_schema where name = 'machines'").get()) return false;
  return Boolean(database.prepare("select 1 from machines where desired != 'deleted' limit 1").get());
}

export function refuseOthersHome(home: Home, command: "serve" | "host"): void {
  if (command === "serve" && isHostsHome(home)) {
    throw new BerthError("conflict", `${home.root} is the home of a fleet's host, whose machines a server would stop`, {
      hint: "run `sudo berth host` here, or set BERTH_HOME to another directory",
    });
  }
  if (command === "host" && hasMachinesOfItsOwn(home)) {
    throw new BerthError("conflict", `${home.root} is a server's home, with machines that a fleet would not know`, {
      hint: "set up another directory as BERTH_HOME; `berth export` and `berth import` carry a machine over",
    });
  }
}
