export type Place =
  | { kind: "stdio" }
  | { kind: "local"; path: string }
  | { kind: "machine"; machine: string; path: string }
  | { kind: "snapshot"; snapshot: string; path: string };

/** One side of a copy. As with scp, a local name that holds a colon is written `./a:b`. */
export function parsePlace(text: string): Place {
  if (text === "-") return { kind: "stdio" };
  const [, owner, rest = ""] = /^([^./:][^/:]*):(.*)$/s.exec(text) ?? [];
  if (owner === undefined) return { kind: "local", path: text };
  // A relative path starts at the user's home.
  const path = rest.replace(/^~(\/+|$)/, "") || ".";
  return /@|^s-[0-9a-z]{16}$/.test(owner)
    ? { kind: "snapshot", snapshot: owner, path }
    : { kind: "machine", machine: owner, path };
}

/**
 * The name that a source takes inside a destination directory, or "" if its contents go there.
 * It comes from what the user typed, since a name that a machine reports could lead anywhere.
 */
export function nameOf(path: string): string {
  const name = path.split("/").findLast((part) => part !== "") ?? "";
  return name === "." || name === ".." ? "" : name;
}
