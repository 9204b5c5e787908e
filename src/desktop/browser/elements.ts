// What is done to one element of a page. Clicks and keys are real input, which the page cannot tell from a person's.
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../../contract/errors.ts";
import { keysForPage } from "../keys.ts";
import type { Element, Tab } from "./tabs.ts";

const READ_AGAIN = "read the page again, and take a reference from there";

const stale = (ref: string) =>
  new BerthError("not_found", `there is no element ${ref} on this page any more`, { hint: READ_AGAIN });

/** Runs `body` in the page, with `element` and `given`. The value is false if the element has gone. */
async function callOn({ send, backendNodeId }: Element, body: string, given?: unknown) {
  type Result = { value?: unknown; description?: string; objectId?: string };
  const resolving = send<{ object: { objectId: string } }>("DOM.resolveNode", { backendNodeId });
  const objectId = (await resolving.catch(() => undefined))?.object.objectId;
  if (!objectId) return { value: false } as Result;
  const functionDeclaration = `function (given) {
    if (!this.isConnected) return false;
    const element = this.nodeType === 1 ? this : this.parentElement;
    ${body}
  }`;
  const call = { objectId, functionDeclaration, arguments: [{ value: given }] };
  const { result } = await send<{ result: Result }>("Runtime.callFunctionOn", call);
  await send("Runtime.releaseObject", { objectId });
  return result;
}

/** A string that `body` returns says why the element will not do. */
async function withElement(tab: Tab, ref: string, body: string, given?: unknown): Promise<Element> {
  const element = tab.elements.get(ref);
  if (!element) throw stale(ref);
  const result = await callOn(element, body, given);
  if (result.value === false) throw stale(ref);
  const why = result.description ?? result.value;
  if (typeof why === "string") throw new BerthError("conflict", `${ref} ${why.slice(0, 500)}`, { hint: READ_AGAIN });
  return element;
}

const ENABLED = `if (element.matches(":disabled") || element.closest("[aria-disabled=true]")) return "is disabled";`;

const IN_REACH = `
  element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const cover = () => {
    const box = [...element.getClientRects()].find((each) => each.width && each.height);
    if (!box) return "takes up no room on the page";
    const hit = element.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    if (!hit) return "cannot be scrolled into view";
    if (element.contains(hit) || hit.closest("label")?.control === element) return;
    if (hit.contains(element)) {
      const passesOn = element.matches("a, button, input, select") && getComputedStyle(element).pointerEvents === "none";
      return passesOn ? "takes no clicks" : undefined;
    }
    return "is covered by <" + hit.localName + "> " + JSON.stringify(hit.textContent.trim().slice(0, 80));
  };
  if (!cover()) return;
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  return cover();`;

/** Pages hide a checkbox or a file field, and draw its label in its place. */
async function labelOf(element: Element): Promise<Element | undefined> {
  const { send } = element;
  const { objectId } = await callOn(element, "return element.labels?.[0];");
  if (!objectId) return undefined;
  const { node } = await send<{ node: { backendNodeId: number } }>("DOM.describeNode", { objectId });
  await send("Runtime.releaseObject", { objectId });
  return { ...element, backendNodeId: node.backendNodeId };
}

async function inReach(tab: Tab, ref: string, enabled: boolean): Promise<Element> {
  const element = await withElement(tab, ref, enabled ? ENABLED : "");
  try {
    return await withElement(tab, ref, IN_REACH);
  } catch (error) {
    const label = await labelOf(element);
    if (label && (await callOn(label, IN_REACH)).value === undefined) return label;
    throw error;
  }
}

/** Where to aim, in the tab's own pixels. */
export async function pointOf(tab: Tab, ref: string, { enabled = false } = {}): Promise<{ x: number; y: number }> {
  const element = await inReach(tab, ref, enabled);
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
    if (element.type === "number" && !Number.isFinite(Number(given))) return "takes only a number";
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

/** False, with nothing done, if it is not a file field. */
export async function attachFiles(tab: Tab, ref: string, files: string[]): Promise<boolean> {
  const body = `${ENABLED}
    if (element.type === "file" && given > 1 && !element.multiple) return "takes only one file";`;
  const element = await withElement(tab, ref, body, files.length);
  if ((await callOn(element, 'return element.type === "file";')).value !== true) return false;
  await element.send("DOM.setFileInputFiles", { backendNodeId: element.backendNodeId, files });
  return true;
}
