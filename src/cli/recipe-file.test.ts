import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { z } from "zod";
import { BerthError } from "../contract/errors.ts";
import { recipeSchema } from "../contract/recipe-schema.ts";
import { parseRecipe } from "./recipe-file.ts";

const read = (text: string | Uint8Array) => parseRecipe(Buffer.from(text), "berth.yaml").recipe;

const SHOP = `name: shop
packages: [postgresql, "pip:requests"]
repo: https://git.example.test/shop.git#main
allow: ["@apt", "@pip", "@npm", git.example.test]
setup:
  - cd shop && npm ci
services:
  web: { run: npm run dev, cwd: /root/shop, port: 3000 }
`;

test("line ends, a BOM, comments, blank lines and stray spaces change nothing", async () => {
  const padding = fc.constantFrom("", " ", "\t", "  # note", "\n", "\n# note", "\n   ");
  const forms = [
    fc.array(padding, { minLength: 9, maxLength: 9 }),
    fc.constantFrom("\n", "\r\n", "\r"),
    fc.constantFrom("", "\uFEFF"),
  ] as const;
  await fc.assert(
    fc.property(...forms, (paddings, end, mark) => {
      const lines = SHOP.split("\n").map((line, index) => line + paddings[index]);
      expect(read(mark + lines.join("\n").replaceAll("\n", end))).toEqual(read(SHOP));
    }),
    { seed: 7, numRuns: 40 },
  );
  expect(read("name: a\r\nsetup:\r\n  - |\r\n    one\r\n    two\r\n").setup).toEqual(["one\ntwo\n"]);
});

test("any command or variable comes back as it was written", async () => {
  const words = fc.string({ minLength: 1 });
  await fc.assert(
    fc.property(words, fc.string(), (command, value) => {
      const recipe = { name: "a", setup: [command], env: { VALUE: value } };
      expect(read(stringify(recipe))).toEqual(recipe);
    }),
    { seed: 7, numRuns: 60 },
  );
});

test.each([
  [
    "env: { PORT: 3000, VERSION: 1.10, ZIP: 01234, DEBUG: true, EMPTY: }",
    { env: { PORT: "3000", VERSION: "1.10", ZIP: "01234", DEBUG: "true", EMPTY: "" } },
  ],
  ["setup: |\n  cat <<E\n  \u00a0é\n  E", { setup: ["cat <<E\n\u00a0é\nE\n"] }],
  ["env: [A=1, B=x=y]", { env: { A: "1", B: "x=y" } }],
  ["setup: true\npackages: git\nallow:", { setup: ["true"], packages: ["git"] }],
  ["secret: TOKEN\nlabel: { team: web }", { secrets: ["TOKEN"], labels: { team: "web" } }],
  ["writes: off", { writes: null }],
  ['ttl: never\nautoResume: no\ncpus: "2"', { ttl: null, autoResume: false, cpus: 2 }],
  [
    "services: { a: &a { run: x, cwd: y }, b: { <<: *a, run: z } }",
    { services: { a: { run: "x", cwd: "y" }, b: { run: "z", cwd: "y" } } },
  ],
])("%j means what its writer meant", (text, meant) => {
  expect(read(`name: a\n${text}`)).toEqual({ name: "a", ...meant });
});

test.each([
  ["nmae: a", "berth.yaml:1: nmae is not known here; did you mean name?"],
  ["name: a\n\nsleep-after: 1m", "berth.yaml:3: sleep-after is not known here; did you mean sleepAfter?"],
  ["name: a\npakages:", "berth.yaml:2: pakages is not known here; did you mean packages?"],
  [
    "name: a\nservices:\n  web:\n    run: x\n    prot: 1",
    "berth.yaml:5: services.web.prot is not known here; did you mean port?",
  ],
  ["name: a\nsetup:\n  - x\n  - rnu: y", "berth.yaml:4: setup.1.rnu is not known here; did you mean run?"],
  ["name: a\nsetup:\n  - echo note: x", 'berth.yaml:3: the ": " in this line'],
  ["name: a\nsetup:\n  - ! grep x y", "berth.yaml:3: "],
  ["name: a\nwrites: never", "berth.yaml:2: writes must be one of pass, once, ask, deny"],
  ["name: a\nmemory: lots", "berth.yaml:2: memory must be a size"],
  ["name: a\npackages:\n  - git\n  - gem:rails", "berth.yaml:4: packages.1 must be a package"],
  ["name: a\nallow:\n  - a.test\n  - b c d", "berth.yaml:4: "],
  ["name: a\nallow: [@npm]", "berth.yaml:2: "],
  ["name: a\nallow:\n  - *.example.test", "berth.yaml:3: *.example.test is read as an alias"],
  ["name: a\nsetup: x\nsetup: y", "berth.yaml:3: "],
  ["name: a\nsecret: A\nsecrets: B", "berth.yaml:2: secret and secrets are the same key"],
  ["name: a\nrepo: https://me:hunter2@git.example.test/a", /^berth.yaml:2: repo must not hold a user(?!.*hunter2)/],
  ["name: a\nrepo: https://git.example.test/a#--upload-pack=x", "berth.yaml:2: repo must have a branch"],
  ["name: a\nfrom: dev@ready", "berth.yaml:2: from is not known here"],
  ["name: a\nenv: &e { A: *e }", "berth.yaml:2: its aliases repeat without end"],
  ["name: a\nsetup:\n  -\u00a0make", "berth.yaml:3: this line has a no-break space"],
  ["```yaml\nname: a\n```", "berth.yaml:1: this line is a Markdown fence"],
  ["", "berth.yaml: name is required"],
  [Buffer.from("\uFEFFname: a", "utf16le"), "berth.yaml is not UTF-8 text"],
])("%j is refused with its line", (text, message) => {
  expect(() => read(text)).toThrow(BerthError);
  expect(() => read(text)).toThrow(message);
});

test("an editor that follows the schema takes what the reader takes, and marks a misspelt key", () => {
  const editor = z.fromJSONSchema(recipeSchema());
  const example = (name: string) => readFileSync(new URL(`../../examples/${name}/berth.yaml`, import.meta.url), "utf8");
  const loose = "name: a\nenv: { PORT: 3000 }\nsecret: TOKEN\nsetup: make\nfiles: [{ path: a, content: b, mode: 644 }]";
  for (const text of [SHOP, example("notes"), example("counter"), loose, "name: a\nwrites: off"]) {
    expect([read(text).name, editor.safeParse(parse(text)).error]).toEqual([parse(text).name, undefined]);
  }
  expect(editor.safeParse(parse(SHOP.replace("cwd", "cdw"))).success).toBe(false);
});
