// Does one action, waits for the page to come to rest, and answers with the page as it then is.
import { setTimeout as sleep } from "node:timers/promises";
import type { BrowserAction, BrowserPage } from "../../contract/api/desktop-actions.ts";
import { BerthError } from "../../contract/errors.ts";
import { LABEL_CHARACTERS, MAX_TABS } from "../../contract/guest/desktop.ts";
import { eventually, within } from "../../lib/waiting.ts";
import { runTool } from "../programs.ts";
import type { Browser } from "./browser.ts";
import { attachFiles, choose, fill, pointOf, press } from "./elements.ts";
import { catchFileChooser, type FileChooser } from "./file-chooser.ts";
import { says } from "./outline.ts";
import type { Tab } from "./tabs.ts";
import { readTree } from "./tree.ts";

/** For a click to start a navigation or open a tab. */
const REACTION_MS = 150;
/** A page that used up its time on loading still gets this long to be read. */
const READING_MS = 10_000;
const PAST_A_DIALOG = new Set(["read", "answerDialog", "switchTab", "closeTab"]);
const WHEEL = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] } as const;

async function step(tab: Tab, by: -1 | 1): Promise<void> {
  const history = await tab.send<{ currentIndex: number; entries: { id: number }[] }>("Page.getNavigationHistory");
  const entry = history.entries[history.currentIndex + by];
  if (entry) return tab.send("Page.navigateToHistoryEntry", { entryId: entry.id });
  throw new BerthError("conflict", `this tab has no ${by < 0 ? "earlier" : "later"} page`, { hint: "open an address" });
}

async function requireReadable(path: string): Promise<void> {
  await runTool(["test", "-f", path, "-a", "-r", path]).catch((cause: unknown) => {
    const hint = "the browser runs as `user`: put the file in /home/user or /tmp";
    throw new BerthError("file_not_found", `${path} is not a file that the browser can read`, { hint, cause });
  });
}

async function perform(
  { devtools, tabs }: Browser,
  tab: Tab,
  order: BrowserAction,
  chooser: FileChooser,
  over: AbortSignal,
): Promise<unknown> {
  const mouse = (type: string, fields: object) => {
    over.throwIfAborted();
    return tab.send("Input.dispatchMouseEvent", { type, ...fields });
  };
  async function click(ref: string, button: string, count: number): Promise<void> {
    const point = await pointOf(tab, ref, { enabled: true });
    await mouse("mouseMoved", point);
    for (let clickCount = 1; clickCount <= count; clickCount++) {
      const fields = { ...point, button, clickCount };
      await Promise.all([mouse("mousePressed", fields), mouse("mouseReleased", fields)]);
    }
  }
  switch (order.action) {
    case "read":
      return undefined;
    case "open": {
      // A blank tab has its focus in the address bar, where a person who takes over would then type.
      await tab.send("Page.bringToFront");
      const opened = await tab.send<{ errorText?: string; isDownload?: boolean }>("Page.navigate", { url: order.url });
      // With an error status the browser shows a page that says so.
      if (!opened.errorText || opened.isDownload || /ABORTED|RESPONSE_CODE/.test(opened.errorText)) return undefined;
      throw new BerthError("guest_error", `the browser cannot open that address: ${opened.errorText}`, {
        hint: "check the address, and see `berth net show MACHINE` for what was denied",
      });
    }
    case "hover":
      return mouse("mouseMoved", await pointOf(tab, order.ref));
    case "click":
      return click(order.ref, order.button, order.count);
    case "type":
      await fill(tab, order.ref, order.text);
      over.throwIfAborted();
      return order.submit && press(tab, "Enter");
    case "select":
      return choose(tab, order.ref, order.options);
    case "upload":
      for (const path of order.paths) await requireReadable(path);
      if (await attachFiles(tab, order.ref, order.paths)) return undefined;
      await click(order.ref, "left", 1);
      return chooser.answer(order.ref, order.paths, over);
    case "press":
      await chooser.ready();
      over.throwIfAborted();
      return press(tab, order.keys);
    case "scroll": {
      type Metrics = { cssVisualViewport: { clientWidth: number; clientHeight: number } };
      const view = (await tab.send<Metrics>("Page.getLayoutMetrics")).cssVisualViewport;
      const point = order.ref ? await pointOf(tab, order.ref) : { x: view.clientWidth / 2, y: view.clientHeight / 2 };
      const [deltaX, deltaY] = WHEEL[order.direction].map((sign) => sign * order.pixels);
      return mouse("mouseWheel", { ...point, deltaX, deltaY });
    }
    case "wait":
      for (; ; await sleep(250, undefined, { signal: over })) {
        // It cannot be read in the middle of a navigation.
        const tree = await readTree(devtools, tab).catch(() => undefined);
        if (tree !== undefined && says(tree, order.text) !== Boolean(order.gone)) return undefined;
      }
    case "back":
      return step(tab, -1);
    case "forward":
      return step(tab, 1);
    case "reload":
      return tab.send("Page.reload");
    case "switchTab":
      return tabs.show(tabs.find(order.tab));
    case "closeTab": {
      const closing = order.tab ? tabs.find(order.tab) : tab;
      // The browser would go with its last tab.
      if (tabs.all().length === 1) await tabs.open();
      await devtools.to()("Target.closeTarget", { targetId: closing.targetId });
      return eventually(async () => !tabs.all().includes(closing), 5000);
    }
    case "answerDialog":
      if (!tab.dialog) throw new BerthError("conflict", "no dialog is open", { hint: "read the page" });
      return tab.send("Page.handleJavaScriptDialog", { accept: order.accept, promptText: order.text });
  }
}

/** A dialog stops the page, and with it the answer to whatever caused it. Undefined if one opened. */
async function unlessDialog<T>(tab: Tab, work: (over: AbortSignal) => Promise<T>, ms: number, signal: AbortSignal) {
  const over = new AbortController();
  const before = tab.dialog;
  const opened = eventually(async () => tab.dialog !== null && tab.dialog !== before, ms, over.signal);
  const outcome = await within(
    Promise.race([
      work(AbortSignal.any([over.signal, signal])).then((value) => ({ value })),
      opened.then((yes) => (yes ? { value: undefined } : undefined)),
    ]),
    undefined,
    signal,
  ).finally(() => over.abort());
  signal.throwIfAborted();
  if (outcome) return outcome.value;
  throw new BerthError("deadline_exceeded", `the page did not get there within ${Math.round(ms / 1000)}s`, {
    hint: "read it to see how it stands, give a longer timeout, or close the tab",
  });
}

async function describe({ devtools, tabs }: Browser, tab: Tab, whole: string, offset: number, limit: number) {
  type Targets = { targetInfos: { targetId: string; url: string; title: string }[] };
  const { targetInfos } = await devtools.to()<Targets>("Target.getTargets");
  const label = (text = "") => text.slice(0, LABEL_CHARACTERS);
  const about = ({ targetId }: Tab) => {
    const info = targetInfos.find((each) => each.targetId === targetId);
    return { url: label(info?.url), title: label(info?.title) };
  };
  const cut = offset + limit < whole.length;
  const lineEnd = whole.lastIndexOf("\n", offset + limit - 1) + 1;
  const end = cut && lineEnd > offset ? lineEnd : offset + limit;
  return {
    ...about(tab),
    loading: tab.loading,
    tree: whole.slice(offset, end),
    nextOffset: cut ? end : null,
    dialog: tab.dialog && { ...tab.dialog, message: label(tab.dialog.message) },
    tabs: tabs
      .all()
      .slice(-MAX_TABS)
      .map((each) => ({ id: each.id, ...about(each), current: each === tab })),
  };
}

export async function act(browser: Browser, order: BrowserAction, signal: AbortSignal): Promise<BrowserPage> {
  const { tabs, devtools } = browser;
  const deadline = Date.now() + order.timeout * 1000;
  const left = () => Math.max(0, deadline - Date.now());
  let tab = await (order.action === "open" && order.newTab ? tabs.open() : tabs.current());
  if (tab.dialog && !PAST_A_DIALOG.has(order.action)) {
    const hint = "accept or dismiss it first, with answerDialog";
    throw new BerthError("conflict", `the page waits for an answer to its ${tab.dialog.type} dialog`, { hint });
  }
  if (order.action !== "read") {
    {
      using chooser = catchFileChooser(devtools, tab);
      await unlessDialog(tab, (over) => perform(browser, tab, order, chooser, over), order.timeout * 1000, signal);
      await sleep(REACTION_MS);
      chooser.requireNone();
    }
    tab = await tabs.current();
    await eventually(async () => !tab.loading || tab.dialog !== null, left(), signal);
  }
  // A page that moves on while it is read fails the first try.
  const read = () => readTree(devtools, tab).catch(() => sleep(500).then(() => readTree(devtools, tab)));
  const skip = tab.dialog !== null || order.limit === 0;
  const tree = skip ? "" : await unlessDialog(tab, read, Math.max(left(), READING_MS), signal);
  return describe(browser, tab, tree ?? "", order.action === "read" ? order.offset : 0, order.limit);
}
