import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { TIERS } from "./tiers.ts";

test("the manual lists every capability as it is declared", () => {
  const page = readFileSync(new URL("../../docs/isolation.md", import.meta.url), "utf8");
  const rows = [...page.matchAll(/^\| `(\w+)` \|.*\| (Yes|No) \| (Yes|No) \| (Yes|No) \|$/gm)];
  const column = (index: number) => Object.fromEntries(rows.map((row) => [row[1], row[index] === "Yes"]));
  expect({ container: column(2), gvisor: column(3), microvm: column(4) }).toEqual(TIERS);
});
