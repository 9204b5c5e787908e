import { userInfo } from "node:os";
import type { Berth } from "@berth/sdk";
import { until } from "./text/cells.ts";
import { note, print, printJson, progress } from "./text/print.ts";

/** A browser is not started as root, whose display is somebody else's, nor where there is no display. */
function opener(): string | undefined {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (BROWSER) return BROWSER;
  if (!process.stdout.isTTY || userInfo().uid === 0) return undefined;
  if (process.platform === "darwin") return "open";
  return DISPLAY || WAYLAND_DISPLAY ? "xdg-open" : undefined;
}

/** Prints a signed-in link to a page of the console, and opens it where there is a browser. */
export async function openConsole(
  berth: Berth,
  page: string,
  flags: { json?: boolean; open?: boolean },
): Promise<void> {
  const link = await berth.consoleLink({ page });
  if (flags.json) return printJson(link);
  await print(link.url);
  progress(`this link signs one browser in; it ends ${until(link.expiresAt)}`);
  const { hostname, port } = new URL(link.url);
  if (hostname === "127.0.0.1" && berth.address.startsWith("/"))
    progress(`from another computer, first run there: ssh -L ${port}:127.0.0.1:${port} THIS-HOST`);

  const program = flags.open === false ? undefined : opener();
  if (!program) return;
  const { spawn } = await import("node:child_process");
  spawn(program, [link.url], { detached: true, stdio: "ignore" })
    .on("error", () => note(`berth: cannot run ${program}, so open the link yourself`))
    .unref();
}
