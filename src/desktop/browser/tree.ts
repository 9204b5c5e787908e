// A tab as text, with what is in its frames.
import type { Devtools, Send } from "./devtools.ts";
import { type AccessibleNode, outline } from "./outline.ts";
import type { Element, Tab } from "./tabs.ts";

const MAX_NESTING = 6;
const MAX_INDENT = 30;

/** Never used twice, so that a stale reference fails rather than hits something else. */
let lastRef = 0;

export async function readTree(devtools: Devtools, tab: Tab): Promise<string> {
  const keyOf = ({ frameId, backendNodeId }: Element) => `${frameId} ${backendNodeId}`;
  const known = new Map(Array.from(tab.elements, ([ref, element]) => [keyOf(element), ref]));
  const present = new Map<string, Element>();
  const lines: string[] = [];

  async function read(
    frame: { send: Send; frameId: string; owner: Element | undefined },
    from: number,
    nesting: number,
  ) {
    const { send, frameId } = frame;
    const { nodes } = await send<{ nodes: AccessibleNode[] }>("Accessibility.getFullAXTree", { frameId });
    for (const { depth, role, text, backendNodeId } of outline(nodes)) {
      const line = "  ".repeat(Math.min(from + depth, MAX_INDENT)) + text;
      if (backendNodeId === undefined) {
        lines.push(line);
        continue;
      }
      const element = { ...frame, backendNodeId };
      const ref = known.get(keyOf(element)) ?? `e${++lastRef}`;
      present.set(ref, element);
      lines.push(`${line} [${ref}]`);
      // A frame may go while it is read, and the rest of the page still counts.
      if (role === "iframe" && nesting < MAX_NESTING)
        await enter(element, from + depth + 1, nesting + 1).catch(() => undefined);
    }
  }

  async function enter(element: Element, depth: number, nesting: number): Promise<void> {
    const { send, backendNodeId, owner } = element;
    const { frameId } = (await send<{ node: { frameId: string } }>("DOM.describeNode", { backendNodeId })).node;
    const session = tab.frames.get(frameId);
    const frame = session ? { send: devtools.to(session), frameId, owner: element } : { send, frameId, owner };
    await read(frame, depth, nesting);
  }

  await read({ send: tab.send, frameId: tab.targetId, owner: undefined }, 0, 0);
  tab.elements = present;
  return lines.join("\n");
}
