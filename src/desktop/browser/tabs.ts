// Follows each tab from its opening: whether it is loading, whether a dialog holds it up, and what its references mean.
import type { BrowserPage } from "../../contract/api/desktop-actions.ts";
import { BerthError } from "../../contract/errors.ts";
import { eventually, within } from "../../lib/waiting.ts";
import type { Devtools, Message, Send } from "./devtools.ts";

/** A node of the page. `owner` is the frame element, if it is in a frame that another process draws. */
export interface Element {
  send: Send;
  backendNodeId: number;
  frameId: string;
  owner: Element | undefined;
}

export interface Tab {
  id: string;
  targetId: string;
  sessionId: string;
  send: Send;
  loading: boolean;
  dialog: BrowserPage["dialog"];
  elements: Map<string, Element>;
  /** Sessions with the frames that other processes draw. */
  frames: Map<string, string>;
}

export interface Tabs {
  all(): Tab[];
  /** The one in front. */
  current(): Promise<Tab>;
  find(id: string): Tab;
  open(): Promise<Tab>;
  show(tab: Tab): Promise<void>;
}

interface Happening {
  sessionId: string;
  targetInfo: { targetId: string; type: string };
  frameId: string;
  frame: { id: string; parentId?: string };
  type: NonNullable<Tab["dialog"]>["type"];
  message: string;
}

const following = (type: string) => ({
  autoAttach: true,
  flatten: true,
  waitForDebuggerOnStart: false,
  filter: [{ type }],
});

/** Counted across restarts of the browser, so that an old id never names a new tab. */
let lastTab = 0;

export async function watchTabs(devtools: Devtools): Promise<Tabs> {
  const browser = devtools.to();
  /** By session. A frame's session leads to its tab. */
  const sessions = new Map<string, Tab>();
  const all = () => [...new Set(sessions.values())];
  let front: Tab | undefined;

  function attached({ sessionId, targetInfo: { targetId, type } }: Happening, parent: Tab | undefined): void {
    if (type !== (parent ? "iframe" : "page")) return;
    const send = devtools.to(sessionId);
    const fresh = { targetId, sessionId, send, loading: false, dialog: null, elements: new Map(), frames: new Map() };
    const tab = parent ?? { id: `t${++lastTab}`, ...fresh };
    sessions.set(sessionId, tab);
    if (parent) parent.frames.set(targetId, sessionId);
    else front = tab;
    // These fail only if it has closed already.
    void Promise.allSettled([send("Page.enable"), send("Target.setAutoAttach", following("iframe"))]);
  }

  function detached({ sessionId }: Happening): void {
    const tab = sessions.get(sessionId);
    const [frameId] = [...(tab?.frames ?? [])].find(([, each]) => each === sessionId) ?? [];
    if (frameId) tab?.frames.delete(frameId);
    for (const [id, each] of sessions) if (id === sessionId || (each === tab && !frameId)) sessions.delete(id);
  }

  function hear({ method, sessionId, params }: Message): void {
    const tab = sessions.get(sessionId ?? "");
    if (sessionId && !tab) return;
    const event = params as Happening;
    if (method === "Target.attachedToTarget") attached(event, tab);
    if (method === "Target.detachedFromTarget") detached(event);
    if (!tab) return;
    if (method === "Page.frameStartedLoading" && event.frameId === tab.targetId) tab.loading = true;
    if (method === "Page.frameStoppedLoading" && event.frameId === tab.targetId) tab.loading = false;
    if (method === "Page.javascriptDialogOpening") tab.dialog = { type: event.type, message: event.message };
    if (method === "Page.javascriptDialogClosed") tab.dialog = null;
    if (method !== "Page.frameNavigated") return;
    // A new document may use the same node ids for other things.
    for (const [ref, { frameId }] of tab.elements)
      if (!event.frame.parentId || frameId === event.frame.id) tab.elements.delete(ref);
  }

  devtools.events.on("message", hear);
  await browser("Target.setAutoAttach", following("page"));
  await eventually(async () => sessions.size > 0, 30_000);

  /** Undefined if it does not say, as when it is busy. */
  async function isVisible({ send, dialog }: Tab): Promise<boolean | undefined> {
    if (dialog) return undefined;
    const asked = send<{ result: { value: boolean } }>("Runtime.evaluate", { expression: "!document.hidden" });
    return (await within(asked, 1000).catch(() => undefined))?.result.value;
  }

  async function open(): Promise<Tab> {
    const { targetId } = await browser<{ targetId: string }>("Target.createTarget", { url: "about:blank" });
    const made = () => all().find((tab) => tab.targetId === targetId);
    await eventually(async () => made() !== undefined, 10_000);
    const tab = made();
    if (!tab) throw new Error("the new tab closed at once");
    return tab;
  }

  return {
    all,
    open,
    async current() {
      const known = all().find((tab) => tab === front);
      if (known && (await isVisible(known)) !== false) return known;
      // A person or another client has switched tabs, or this one has closed.
      const tabs = all();
      front = tabs[(await Promise.all(tabs.map(isVisible))).indexOf(true)] ?? known ?? tabs.at(-1);
      return front ?? open();
    },
    find(id) {
      const tab = all().find((each) => each.id === id);
      if (tab) return tab;
      throw new BerthError("not_found", `there is no tab ${id}`, { hint: "read the page, which lists the tabs" });
    },
    async show(tab) {
      await browser("Target.activateTarget", { targetId: tab.targetId });
      await eventually(async () => (await isVisible(tab)) !== false, 2000);
      front = tab;
    },
  };
}
