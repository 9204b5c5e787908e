import { z } from "zod";
import { CLIPBOARD_BYTES } from "../guest/desktop.ts";
import { BrowserAction, BrowserPage, DesktopInput } from "./desktop-actions.ts";
import { bytes, type Routes } from "./route.ts";
import { SocketQuery } from "./sockets.ts";
import { duration, page, Time, text } from "./values.ts";

export const DesktopMode = z.enum(["full", "browser"]);
export type DesktopMode = z.output<typeof DesktopMode>;

export const StartDesktop = z
  .strictObject({
    mode: DesktopMode.optional().describe("`browser` is the browser alone. By default as it is now, or else `full`."),
    width: z.int().min(640).max(3840).optional().describe("By default as it is now, or else 1280."),
    height: z.int().min(480).max(2160).optional().describe("By default as it is now, or else 800."),
  })
  .meta({ id: "StartDesktop" });
export type StartDesktop = z.output<typeof StartDesktop>;

export const DesktopRequest = z
  .object({ machineId: z.string(), machineName: z.string(), reason: z.string(), by: z.string(), createdAt: Time })
  .meta({ id: "DesktopRequest" });
export type DesktopRequest = z.output<typeof DesktopRequest>;

export const HandBack = z.object({
  by: z.string().describe("Who had control."),
  how: z.enum(["handedBack", "left", "expired", "forced"]),
  note: z.string().nullable(),
  at: Time,
});
export type HandBack = z.output<typeof HandBack>;

export const Desktop = z
  .object({
    started: z.boolean().describe("It runs whenever the machine does."),
    mode: DesktopMode.nullable(),
    width: z.int().nullable(),
    height: z.int().nullable(),
    control: z
      .object({
        by: z.string(),
        since: Time,
        expiresAt: Time,
        yours: z.boolean().describe("The `viewer` of this request has it."),
      })
      .nullable()
      .describe("Null unless a person has control."),
    request: DesktopRequest.nullable().describe("Open until a person has had control, or it is withdrawn."),
    lastHandBack: HandBack.nullable(),
  })
  .meta({ id: "Desktop" });
export type Desktop = z.output<typeof Desktop>;

const Viewer = z
  .string()
  .regex(/^[\w-]{16,64}$/, "must be 16 to 64 random letters, digits and hyphens")
  .describe("A random id that a viewer makes up. With the key, it ties control to that viewer's connection.");

export const TakeControl = z
  .strictObject({ viewer: Viewer, force: z.boolean().optional().describe("Take it from another person.") })
  .meta({ id: "TakeControl" });
export type TakeControl = z.output<typeof TakeControl>;

export const HandBackControl = z
  .strictObject({
    viewer: Viewer.optional(),
    force: z.boolean().optional().describe("End another person's control."),
    note: text(2000).optional().describe("For the agent that waits."),
  })
  .meta({ id: "HandBackControl" });
export type HandBackControl = z.output<typeof HandBackControl>;

const AsViewer = { viewer: Viewer.optional() };
export const Clipboard = z.object({ text: text(CLIPBOARD_BYTES) });

const DESKTOP = "/v1/machines/{machine}/desktop";

export const desktopRoutes = {
  startDesktop: {
    method: "POST",
    path: DESKTOP,
    summary: "Start the desktop, in this boot and every later one, and wait until it is up",
    body: StartDesktop,
    response: Desktop,
  },
  getDesktop: {
    method: "GET",
    path: DESKTOP,
    summary: "See who has control, and whether a person is asked for. This does not wake the machine",
    query: z.strictObject({
      ...AsViewer,
      wait: duration(0, 300).default(0).describe("Answer once no person has control or is asked for, or after this."),
    }),
    response: Desktop,
  },
  stopDesktop: { method: "DELETE", path: DESKTOP, summary: "Stop the desktop. The browser's profile stays" },
  useBrowser: {
    method: "POST",
    path: `${DESKTOP}/browser`,
    summary: "Read the page or act on it, and get it as text. This starts the desktop if need be",
    body: BrowserAction,
    response: BrowserPage,
    rejoins: true,
  },
  sendDesktopInput: {
    method: "POST",
    path: `${DESKTOP}/input`,
    summary: "Use the mouse or the keyboard",
    body: DesktopInput,
    rejoins: true,
  },
  takeScreenshot: {
    method: "GET",
    path: `${DESKTOP}/screenshot`,
    summary: "Get a picture of the screen",
    response: bytes("image/png"),
  },
  readClipboard: {
    method: "GET",
    path: `${DESKTOP}/clipboard`,
    summary: "Get the clipboard's text",
    query: z.strictObject(AsViewer),
    response: Clipboard,
  },
  writeClipboard: {
    method: "PUT",
    path: `${DESKTOP}/clipboard`,
    summary: "Put text on the clipboard",
    body: z.strictObject({ ...Clipboard.shape, ...AsViewer }),
  },
  takeControl: {
    method: "POST",
    path: `${DESKTOP}/take-over`,
    summary: "Take control as a person. It lasts while the viewer's connection does",
    body: TakeControl,
    response: Desktop,
  },
  handBackControl: {
    method: "POST",
    path: `${DESKTOP}/hand-back`,
    summary: "Give control back to the agent",
    body: HandBackControl,
    response: Desktop,
  },
  askForPerson: {
    method: "PUT",
    path: `${DESKTOP}/request`,
    summary: "Ask for a person to take over, in place of any earlier request",
    body: z.strictObject({ reason: text(2000).min(1, "must say what the person should do") }),
    response: Desktop,
  },
  withdrawDesktopRequest: { method: "DELETE", path: `${DESKTOP}/request`, summary: "Stop asking for a person" },
  listDesktopRequests: {
    method: "GET",
    path: "/v1/desktop-requests",
    summary: "List all the project's open requests for a person, oldest first",
    response: page(DesktopRequest),
  },
  watchDesktop: {
    method: "GET",
    path: `${DESKTOP}/vnc`,
    summary: "Watch over a WebSocket that carries RFB 3.8. Input is dropped unless this viewer has control",
    query: SocketQuery.extend(AsViewer),
    upgrade: "websocket",
  },
  connectToBrowser: {
    method: "GET",
    path: `${DESKTOP}/cdp`,
    summary: "Drive the browser over a WebSocket that carries the Chrome DevTools Protocol",
    query: SocketQuery,
    upgrade: "websocket",
  },
} as const satisfies Routes;
