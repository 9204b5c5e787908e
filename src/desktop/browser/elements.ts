// What is done to one element of a page. Clicks and keys are real input, which the page cannot tell from a person's.
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../../contract/errors.ts";
import { keysForPage } from "../keys.ts";
import type { Element, Tab } from "./tabs.ts";

const READ_AGAIN = "read the page again, and take a reference from there";

const stale = (ref: string, cause?: unknown) =>
  new BerthError("not_found", `there is no element ${ref} on this page any more`, { hint: READ_AGAIN, cause });

/** Runs `body` in the page, with `element` and `given`. A string that it returns says why the element will not do. */
async function withElement(tab: Tab, ref: string, body: string, given?: unknown): Promise<Element> {
  const element = tab.elements.get(ref);
  if (!element) throw stale(ref);
  const { send, backendNodeId } = element;
  const { object } = await send<{ object: { objectId: string } }>("DOM.resolveNode", { backendNodeId }).catch(
    (cause: unknown) => Promise.reject(stale(ref, cause)),
  );
  const functionDeclaration = `function (given) {
    if (!this.isConnected) return false;
    const element = this.nodeType === 1 ? this : this.parentElement;
    ${body}
  }`;
  const { result } = await send<{ result: { value?: unknown; description?: string } }>("Runtime.callFunctionOn", {
    objectId: object.objectId,
    functionDeclaration,
    arguments: [{ value: given }],
  });
  await send("Runtime.releaseObject", { objectId: object.objectId });
  if (result.value === false) throw stale(ref);
  const why = result.description ?? result.value;
  if (typeof why === "string") throw new BerthError("conflict", `${ref} ${why.slice(0, 500)}`, { hint: READ_AGAIN });
  return element;
}

const ENABLED = 'if (element.matches(":disabled")) return "is disabled";';

const IN_REACH = `
  element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const cover = () => {
    const box = [...element.getClientRects()].find((each) => each.width && each.height);
    if (!box) return "takes up no room on the page";
    const hit = element.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    if (!hit || element.contains(hit) || hit.contains(element) || hit.closest("label")?.control === element) return;
    return "is covered by <" + hit.localName + "> " + JSON.stringify(hit.textContent.trim().slice(0, 80));
  };
  if (!cover()) return;
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  return cover();`;

/** Where to aim, in the tab's own pixels. */
export async function pointOf(tab: Tab, ref: string, { enabled = false } = {}): Promise<{ x: number; y: number }> {
  const element = await withElement(tab, ref, (enabled ? ENABLED : "") + IN_REACH);
  // A scroll reaches other processes, and the browser's own hit test, some frames later.
  if (tab.frames.size > 0) await sleep(150);
  const { backendNodeId } = element;
  const { quads } = await element.send<{ quads: number[][] }>("DOM.getContentQuads", { backendNodeId });
  const [left = 0, top = 0, , , right = 0, bottom = 0] = quads.find((q) => q[0] !== q[4] && q[1] !== q[5]) ?? [];
  let [x, y] = [(left + right) / 2, (top + bottom) / 2];
  for (let frame = element.owner; frame; frame = frame.owner) {
    const at = { backendNodeId: frame.backendNodeId };
    const [dx = 0, dy = 0] = (await frame.send<{ model: { content: number[] } }>("DOM.getBoxModel", at)).model.content;
    [x, y] = [x + dx, y + dy];
  }
  return { x, y };
}

export async function press(tab: Tab, keys: string): Promise<void> {
  const { text, ...key } = keysForPage(keys);
  await tab.send("Input.dispatchKeyEvent", { type: text ? "keyDown" : "rawKeyDown", text, ...key });
  await tab.send("Input.dispatchKeyEvent", { type: "keyUp", ...key });
}

const CHANGED = `for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true }));`;

export async function fill(tab: Tab, ref: string, text: string): Promise<void> {
  const focus = `${ENABLED}
    const isField = element.matches("textarea, input:not([type=button], [type=submit], [type=reset], [type=image], [type=checkbox], [type=radio], [type=file])");
    if (!isField && !element.isContentEditable) return "is not a field that takes text";
    if (element.readOnly) return "is read-only";
    element.focus();
    if (isField) element.select();
    else getSelection().selectAllChildren(element);
    // Otherwise the text would go to whatever has the focus.
    if (!element.getRootNode().activeElement?.contains(element)) return "does not take the focus";
    // Pickers take no typing.
    if (!/^(date|time|month|week|color|range)/.test(element.type)) return;
    element.value = given;
    if (element.value !== given.trim()) return "does not take that as a " + element.type;
    ${CHANGED}
    element.blur();`;
  await withElement(tab, ref, focus, text);
  await (text === "" ? press(tab, "Delete") : tab.send("Input.insertText", { text }));
}

export async function choose(tab: Tab, ref: string, options: string[]): Promise<void> {
  const body = `${ENABLED}
    if (element.localName !== "select") return "is not a <select>: click it, and then click an option";
    if (given.length > 1 && !element.multiple) return "takes only one option";
    const all = [...element.options].filter((each) => !each.disabled);
    const chosen = given.map((wanted) => all.find((each) => each.label === wanted) ?? all.find((each) => each.value === wanted));
    if (chosen.includes(undefined)) return "has no such option; it has " + JSON.stringify(all.map((each) => each.label));
    for (const option of element.options) option.selected = chosen.includes(option);
    ${CHANGED}`;
  await withElement(tab, ref, body, options);
}

export async function attachFiles(tab: Tab, ref: string, files: string[]): Promise<void> {
  const body = `${ENABLED}
    if (element.type !== "file") return "is not a file field";
    if (given > 1 && !element.multiple) return "takes only one file";`;
  const { send, backendNodeId } = await withElement(tab, ref, body, files.length);
  await send("DOM.setFileInputFiles", { backendNodeId, files });
}
