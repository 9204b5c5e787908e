// What an agent does on a desktop. While a person has control it can neither act nor look: they may be typing a password.
import { z } from "zod";
import type { Scope } from "../../contract/api/access.ts";
import { Clipboard, type DesktopMode } from "../../contract/api/desktop.ts";
import { type BrowserAction, BrowserPage, type DesktopInput } from "../../contract/api/desktop-actions.ts";
import type { DesktopOrder } from "../../contract/guest/desktop-calls.ts";
import { repeat } from "../../lib/waiting.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine } from "../machines/rows.ts";
import { recordRationed } from "../timeline/rationed.ts";
import { callDesktop, misbehaved } from "./calls.ts";
import { holderFor, lockOf, personHasControl, requireControl } from "./lock.ts";
import { visitDesktop } from "./start.ts";

const LOOK_MS = 50;
/** Beyond an action's own time, for those queued before it and for a browser that must start again. */
const PATIENCE_MS = 300_000;
const PNG = Buffer.from("89504e470d0a1a0a", "hex");

interface Use<Answer> {
  order: DesktopOrder;
  answer: z.ZodType<Answer>;
  scope?: Scope;
  mode?: DesktopMode;
  viewer?: string | undefined;
  signal: AbortSignal;
  /** What goes on the timeline, if anything. */
  event?(answer: Answer): { kind: string; data: object; summary: string } | undefined;
}

async function use<Answer>(core: Core, caller: Caller, reference: string, how: Use<Answer>): Promise<Answer> {
  const { order, answer, scope = "operate", mode = "full", signal } = how;
  const machine = await findMachine(core, caller, reference, scope);
  const holder = holderFor(caller, how.viewer);
  await requireControl(core.db, machine, holder);
  using here = await visitDesktop(core, caller, machine, { mode, signal });
  const before = await requireControl(core.db, machine, holder);

  // Only a take-over cancels it. A client whose connection dropped asks again, and is given the result.
  const takenOver = new AbortController();
  async function look(): Promise<void> {
    const now = await lockOf(core.db, machine.id);
    if (now.holder === before.holder && now.era === before.era) return;
    takenOver.abort(personHasControl(machine, ", and took it during this call, which may be partly done"));
  }
  using _looking = repeat(LOOK_MS, look, (error) => takenOver.abort(error));
  const call = { ...order, id: caller.requestId, era: before.holder ? undefined : before.era };
  const timeoutMs = PATIENCE_MS + (order.call === "browser" ? order.action.timeout * 1000 : 0);
  const result = await callDesktop(await here.guest(), call, { answer, timeoutMs, signal: takenOver.signal });
  await look();
  takenOver.signal.throwIfAborted();

  const event = how.event?.(result);
  if (event) await recordRationed(core, core.db, caller, { ...event, machineId: machine.id });
  return result;
}

export function useBrowser(
  core: Core,
  caller: Caller,
  reference: string,
  action: BrowserAction,
  signal: AbortSignal,
): Promise<BrowserPage> {
  function event(page: BrowserPage) {
    if (["read", "wait", "scroll", "hover"].includes(action.action)) return undefined;
    // Neither the text nor the query, where a form puts what was typed.
    const at = URL.parse(page.url);
    const url = at?.host ? `${at.origin}${at.pathname}` : (at?.protocol ?? "");
    return {
      kind: "desktop.browsed",
      data: { action: action.action, url },
      summary: `browser: ${action.action}, at ${url}`,
    };
  }
  const order = { call: "browser", action } as const;
  return use(core, caller, reference, { order, answer: BrowserPage, mode: "browser", signal, event });
}

export async function sendInput(
  core: Core,
  caller: Caller,
  reference: string,
  input: DesktopInput,
  signal: AbortSignal,
): Promise<void> {
  const { action } = input;
  const event = () => ({ kind: "desktop.used", data: { action }, summary: `desktop: ${action}` });
  await use(core, caller, reference, { order: { call: "input", input }, answer: z.null(), signal, event });
}

export async function takeScreenshot(
  core: Core,
  caller: Caller,
  reference: string,
  signal: AbortSignal,
): Promise<Buffer> {
  const how = { order: { call: "screenshot" }, answer: z.string(), scope: "read", signal } as const;
  const picture = Buffer.from(await use(core, caller, reference, how), "base64");
  if (!picture.subarray(0, PNG.length).equals(PNG)) throw misbehaved("gave a picture that is no PNG");
  return picture;
}

type AsViewer = { viewer?: string | undefined; signal: AbortSignal };

export function readClipboard(core: Core, caller: Caller, reference: string, as: AsViewer): Promise<string> {
  return use(core, caller, reference, { order: { call: "readClipboard" }, answer: Clipboard.shape.text, ...as });
}

export async function writeClipboard(
  core: Core,
  caller: Caller,
  reference: string,
  { text, ...as }: { text: string } & AsViewer,
): Promise<void> {
  await use(core, caller, reference, { order: { call: "writeClipboard", text }, answer: z.null(), ...as });
}
