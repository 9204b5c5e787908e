// The window in which a person picks files is not in the page's tree, and an agent could neither see it nor close it.
import { BerthError } from "../../contract/errors.ts";
import { eventually, within } from "../../lib/waiting.ts";
import type { Devtools, Message } from "./devtools.ts";
import type { Tab } from "./tabs.ts";

/** A page may ask its server for something before it asks for the files. */
const OPENING_MS = 3000;

interface Chooser {
  sessionId: string | undefined;
  mode: "selectSingle" | "selectMultiple";
  /** Of the file field. A page that uses `showOpenFilePicker` has none. */
  backendNodeId?: number;
}

/** Keeps that window from opening, for the length of one action only, since a person needs it. */
export function catchFileChooser(devtools: Devtools, tab: Tab) {
  const sessions = [tab.sessionId, ...tab.frames.values()];
  let caught: Chooser | undefined;
  function hear({ method, sessionId, params }: Message): void {
    if (method === "Page.fileChooserOpened" && sessions.includes(sessionId ?? ""))
      caught = { ...(params as Chooser), sessionId };
  }
  const intercept = (enabled: boolean) =>
    Promise.allSettled(sessions.map((each) => devtools.to(each)("Page.setInterceptFileChooserDialog", { enabled })));
  devtools.events.on("message", hear);
  // Not waited for here: a page that is stuck does not answer, and must still be left or closed.
  const intercepting = intercept(true);

  return {
    /** Input overtakes other calls, so a key that is sent at once would still open the window. */
    ready: () => within(intercepting, OPENING_MS),
    /** After the click on `ref`. */
    async answer(ref: string, files: string[], signal: AbortSignal): Promise<void> {
      await eventually(async () => caught !== undefined, OPENING_MS, signal);
      const { sessionId, mode, backendNodeId } = caught ?? {};
      const hint = "name a file field, or the button that opens one";
      if (!backendNodeId) throw new BerthError("conflict", `${ref} was clicked, and opened no file field`, { hint });
      if (files.length > 1 && mode === "selectSingle")
        throw new BerthError("conflict", `${ref} takes only one file`, { hint: "upload them one by one" });
      await devtools.to(sessionId)("DOM.setFileInputFiles", { backendNodeId, files });
      caught = undefined;
    },
    requireNone(): void {
      const hint = "use upload on that element, with the files' paths in the machine";
      if (caught) throw new BerthError("conflict", "that makes the page ask for a file", { hint });
    },
    [Symbol.dispose](): void {
      devtools.events.off("message", hear);
      void intercept(false);
    },
  };
}

export type FileChooser = ReturnType<typeof catchFileChooser>;
