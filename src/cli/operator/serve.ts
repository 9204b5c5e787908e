import { BerthError } from "../../contract/errors.ts";
import { homeAt } from "../../lib/home.ts";
import { classifyHome, notAHome } from "./home-directory.ts";
import { requireRoot } from "./privilege.ts";
import { hostProgram, serverProgram } from "./server-process.ts";

/** Becomes the server, so that a service manager's signals and main pid are the server's own. */
export async function serve(flags: string[], command: "serve" | "host" = "serve"): Promise<void> {
  requireRoot(command);
  const home = homeAt();
  const kind = await classifyHome(home);
  if (kind === "foreign") throw notAHome(home);
  if (kind === "unused")
    throw new BerthError("not_found", `${home.root} has not been set up`, { hint: "sudo ./berth setup" });
  process.execve?.(
    process.execPath,
    [process.execPath, command === "host" ? hostProgram() : serverProgram(), ...flags],
    {
      ...process.env,
      BERTH_HOME: home.root,
    },
  );
}
