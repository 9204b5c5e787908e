// Turns Chromium's accessibility nodes into lines. A page's own text is always quoted, so it cannot pass for a line.

interface Value {
  value?: unknown;
}

export interface AccessibleNode {
  nodeId: string;
  ignored?: boolean;
  role?: Value;
  name?: Value;
  value?: Value;
  properties?: { name: string; value: Value }[];
  childIds?: string[];
  backendDOMNodeId?: number;
}

export interface Line {
  depth: number;
  role: string;
  text: string;
  backendNodeId: number | undefined;
}

const WRAPPERS = new Set(
  "RootWebArea generic none LabelText MenuListPopup paragraph strong emphasis rowgroup LayoutTable LayoutTableRow LayoutTableCell".split(
    " ",
  ),
);
const NOISE = new Set(["InlineTextBox", "LineBreak", "ListMarker"]);
/** Their children only repeat their value. */
const FIELDS = new Set(["textbox", "searchbox", "spinbutton"]);
const FLAGS = ["checked", "pressed", "selected", "expanded", "disabled", "required", "invalid", "focused"];
const ROLES: Record<string, string> = { StaticText: "text", Iframe: "iframe", IframePresentational: "iframe" };

const textOf = (value: Value | undefined): string =>
  typeof value?.value === "string" || typeof value?.value === "number" ? String(value.value) : "";

function details(properties: Map<string, unknown>, value: string): string[] {
  const url = properties.get("url");
  const flags = FLAGS.flatMap((flag) => {
    const state = String(properties.get(flag));
    return state === "true" ? flag : state === "mixed" ? `${flag}=mixed` : [];
  });
  return [
    ...flags,
    ...(value ? [`value=${JSON.stringify(value)}`] : []),
    ...(typeof url === "string" && /^(https?|mailto):/.test(url) ? [`url=${JSON.stringify(url.slice(0, 300))}`] : []),
  ];
}

export function outline(nodes: AccessibleNode[]): Line[] {
  const byId = new Map(nodes.map((node) => [node.nodeId, node]));
  const lines: Line[] = [];
  const stack = nodes.slice(0, 1).map((node) => ({ node, depth: 0, said: "" }));
  for (let next = stack.pop(); next; next = stack.pop()) {
    const { node } = next;
    let { depth, said } = next;
    const [kind, name, value] = [textOf(node.role), textOf(node.name).trim(), textOf(node.value)];
    const properties = new Map(node.properties?.map((each) => [each.name, each.value.value]));
    const repeats = kind === "StaticText" && (name === "" || said.includes(name));
    if (NOISE.has(kind) || repeats) continue;
    const matters = kind !== "RootWebArea" && (name !== "" || properties.get("focusable") === true);
    if (!node.ignored && (matters || !WRAPPERS.has(kind))) {
      const role = ROLES[kind] ?? kind;
      const text = [role, ...(name ? [JSON.stringify(name)] : []), ...details(properties, value)].join(" ");
      lines.push({ depth, role, text, backendNodeId: node.backendDOMNodeId });
      if (FIELDS.has(kind)) continue;
      [depth, said] = [depth + 1, name];
    }
    for (const id of node.childIds?.toReversed() ?? []) {
      const child = byId.get(id);
      if (child) stack.push({ node: child, depth, said });
    }
  }
  return lines;
}

/** Whether a tree has these words. Bold type or a link cuts a sentence into lines and loses its spaces, so neither counts. */
export function says(tree: string, words: string): boolean {
  const squeezed = (text: string) => text.replaceAll(/\s/g, "");
  const texts = Array.from(tree.matchAll(/(url=)?("(?:[^"\\]|\\.)*")/g), ([, url, quoted = ""]) =>
    url ? "" : (JSON.parse(quoted) as string),
  );
  return squeezed(texts.join("")).includes(squeezed(words));
}
