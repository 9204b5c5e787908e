import { Readable } from "node:stream";
import { desktopRoutes } from "../../../contract/api/desktop.ts";
import { handBackControl, takeControl } from "../../../core/desktop/control.ts";
import { askForPerson, listRequests, withdrawRequest } from "../../../core/desktop/requests.ts";
import { startDesktop, stopDesktop } from "../../../core/desktop/start.ts";
import { getDesktop } from "../../../core/desktop/status.ts";
import { readClipboard, sendInput, takeScreenshot, useBrowser, writeClipboard } from "../../../core/desktop/use.ts";
import { webSocketNeeded } from "../../sockets/door.ts";
import { implement } from "../endpoint.ts";

export const desktop = implement(desktopRoutes, {
  startDesktop: ({ core, caller, params, body, signal }) => startDesktop(core, caller, params.machine, body, signal),
  getDesktop: ({ core, caller, params, query, signal }) => getDesktop(core, caller, params.machine, query, signal),
  stopDesktop: ({ core, caller, params }) => stopDesktop(core, caller, params.machine),
  useBrowser: ({ core, caller, params, body, signal }) => useBrowser(core, caller, params.machine, body, signal),
  sendDesktopInput: ({ core, caller, params, body, signal }) => sendInput(core, caller, params.machine, body, signal),
  takeScreenshot: async ({ core, caller, params, signal }) =>
    Readable.from(await takeScreenshot(core, caller, params.machine, signal)),
  readClipboard: async ({ core, caller, params, query, signal }) => ({
    text: await readClipboard(core, caller, params.machine, { ...query, signal }),
  }),
  writeClipboard: ({ core, caller, params, body, signal }) =>
    writeClipboard(core, caller, params.machine, { ...body, signal }),
  takeControl: ({ core, caller, params, body }) => takeControl(core, caller, params.machine, body),
  handBackControl: ({ core, caller, params, body }) => handBackControl(core, caller, params.machine, body),
  askForPerson: ({ core, caller, params, body }) => askForPerson(core, caller, params.machine, body.reason),
  withdrawDesktopRequest: ({ core, caller, params }) => withdrawRequest(core, caller, params.machine),
  listDesktopRequests: ({ core, caller }) => listRequests(core, caller),
  // A request that does ask for the upgrade never comes this way.
  watchDesktop: () => Promise.reject(webSocketNeeded()),
  connectToBrowser: () => Promise.reject(webSocketNeeded()),
});
