import { expect, test } from "vitest";
import { nameOf, type Place, parsePlace } from "./place.ts";

test.for<[string, Place]>([
  ["-", { kind: "stdio" }],
  ["file", { kind: "local", path: "file" }],
  ["./a:b", { kind: "local", path: "./a:b" }],
  ["logs/12:00", { kind: "local", path: "logs/12:00" }],
  ["dev:/a:b", { kind: "machine", machine: "dev", path: "/a:b" }],
  ["dev:", { kind: "machine", machine: "dev", path: "." }],
  ["dev:~/app", { kind: "machine", machine: "dev", path: "app" }],
  ["dev@v1.2:/etc", { kind: "snapshot", snapshot: "dev@v1.2", path: "/etc" }],
  ["s-0h3k9x2m7q4w8r5t:/etc", { kind: "snapshot", snapshot: "s-0h3k9x2m7q4w8r5t", path: "/etc" }],
])("%s", ([text, place]) => expect(parsePlace(text)).toEqual(place));

test("a source's name never leads out of the destination", () => {
  expect(["a/b", "a/b//", "a/.", "a/..", "/", "."].map(nameOf)).toEqual(["b", "b", "", "", "", ""]);
});
