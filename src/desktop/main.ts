// The desktop's program in a machine. It runs as a service, so it comes back with every boot and in every fork.

import { once } from "node:events";
import { chmod, chown } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { BerthError } from "../contract/errors.ts";
import { socketPath } from "../contract/guest/desktop.ts";
import { messageOf } from "../lib/system-errors.ts";
import { act } from "./browser/actions.ts";
import { keepBrowser } from "./browser/browser.ts";
import { serveClient } from "./browser/clients.ts";
import { type Perform, takeCalls } from "./calls.ts";
import { sendInput } from "./input.ts";
import { USER } from "./programs.ts";
import { readClipboard, screenshot, writeClipboard } from "./screen.ts";
import { startSession } from "./session.ts";
import { LAUNCHER } from "./settings.ts";

process.on("unhandledRejection", (error) => console.error(messageOf(error)));

/** The end of the log is quoted to the user, so it gets one line and no stack. */
function giveUp(error: unknown): never {
  console.error(messageOf(error));
  process.exit(1);
}

const [width = 0, height = 0] = process.argv.slice(-2).map(Number);
const mode = process.argv.at(-3) === "browser" ? "browser" : "full";
await startSession({ mode, width, height }).catch(giveUp);

const browser = keepBrowser({ always: mode === "browser" });
await browser.get().catch(giveUp);

const perform: Perform = async (order, signal) => {
  switch (order.call) {
    case "ready":
      return null;
    case "settle":
      return browser.settle();
    case "screenshot":
      return screenshot(signal);
    case "readClipboard":
      return readClipboard(signal);
    case "writeClipboard":
      return writeClipboard(order.text);
    case "input":
      return sendInput(order.input, signal).finally(browser.touch);
    case "browser":
      return act(await browser.get(), order.action, signal).finally(browser.touch);
    default:
      throw new BerthError("unsupported", "this desktop is older than the server", { hint: "berth restart MACHINE" });
  }
};

const listen = (path: string, take: (socket: Socket) => void) => once(createServer(take).listen(path), "listening");

await listen(LAUNCHER, (socket) => {
  socket.destroy();
  void browser.openWindow();
});
await chown(LAUNCHER, USER.id, USER.id);
await chmod(LAUNCHER, 0o600);
await listen(socketPath("cdp"), (socket) => serveClient(socket, browser.get()));
// Last, since the server takes an answer here to mean that all is up.
await listen(socketPath("calls"), takeCalls(perform));
