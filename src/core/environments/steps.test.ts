import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Recipe } from "../../contract/api/recipes.ts";
import { repositoryOf } from "../../contract/repository.ts";
import { commitIn } from "./git.ts";
import { keyOf, stepsOf } from "./steps.ts";

const BASE = { image: "debian-13", imageDigest: "a", isolation: "container" } as const;
const RECIPE = {
  name: "shop",
  packages: ["git", "pip:requests"],
  repo: "https://git.example.test/shop.git",
  files: [{ path: "a", content: "a" }],
  env: { A: "1", B: "2" },
  setup: ["one", "two"],
};

/** As a build works them out, with each key standing in for the snapshot that its step would leave. */
function keysOf(recipe: object, base: object = {}, project = "p"): string[] {
  let snapshotId: string | undefined;
  return stepsOf(Recipe.parse(recipe)).map(
    ({ work }) => (snapshotId = keyOf(project, { ...BASE, ...base, snapshotId }, work)),
  );
}

const kept = (keys: string[], before = keysOf(RECIPE)) => keys.filter((key) => before.includes(key)).length;

test.each([
  [5, { name: "other", cpus: 1, memory: "1G", ttl: "1h", allow: ["@npm"], secrets: ["A"], stepTimeout: 5 }],
  [5, { services: { web: { run: "x" } }, labels: { a: "b" } }],
  [5, { packages: ["pip:Requests", "apt:git", "git"], env: { B: "2", A: "1" }, setup: [{ run: "one\n" }, "two"] }],
  [4, { setup: ["one", { run: "two", user: "user" }] }],
  [3, { env: { A: "1" } }],
  [2, { files: [{ path: "a", content: "b" }] }],
  [2, { files: [{ path: "a", content: "a", mode: "600" }] }],
  [1, { repo: `${RECIPE.repo}#next` }],
  [0, { packages: ["git"] }],
])("%i steps stay cached after %j", (count, edit) => {
  expect(kept(keysOf({ ...RECIPE, ...edit }))).toBe(count);
});

test("another image, tier or project shares nothing", () => {
  const others = [
    keysOf(RECIPE, { imageDigest: "b" }),
    keysOf(RECIPE, { isolation: "gvisor" }),
    keysOf(RECIPE, {}, "q"),
  ];
  expect(kept(others.flat())).toBe(0);
});

test("two recipes share exactly the commands that both begin with", async () => {
  const commands = fc.array(fc.constantFrom("a", "b", "a b"), { minLength: 1, maxLength: 5 });
  await fc.assert(
    fc.property(commands, commands, (one, other) => {
      const differs = one.findIndex((command, index) => command !== other[index]);
      const shared = kept(keysOf({ name: "a", setup: one }), keysOf({ name: "b", setup: other }));
      expect(shared).toBe(differs < 0 ? one.length : differs);
    }),
    { seed: 7 },
  );
});

test("a ref means its branch before its tag, and a tag means its commit", () => {
  const [a, b, c] = ["a", "b", "c"].map((digit) => digit.repeat(40));
  const listing = `${a}\trefs/tags/v1\n${b}\trefs/tags/v1^{}\n${c}\trefs/heads/old/v1\n`;
  const at = (ref: string) => repositoryOf(`git://git.example.test/team/shop.git/#${ref}`);
  expect(at("v1")).toMatchObject({ directory: "shop", rule: "git.example.test:9418" });
  expect([commitIn(listing, at("v1")), commitIn(`${listing}${c}\trefs/heads/v1`, at("v1"))]).toEqual([b, c]);
  expect(commitIn("", at("abc1234"))).toBe("abc1234");
  expect(() => commitIn("--force\trefs/heads/v1", at("v1"))).toThrow('no branch or tag "v1"');
});
