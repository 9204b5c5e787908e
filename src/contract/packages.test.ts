import * as fc from "fast-check";
import { expect, test } from "vitest";
import { PackageText, parseManifest, parsePackage } from "./packages.ts";

test.for([
  ["git", "apt:git"],
  ["APT : g++", "apt:g++"],
  ["apt:libc6:i386", "apt:libc6:i386"],
  ["git = 1:2.47.3-0+deb13u1", "apt:git=1:2.47.3-0+deb13u1"],
  ["golang/trixie-backports", "apt:golang/trixie-backports"],
  ["pip: Typing_Extensions >= 4, < 5", "pip:typing-extensions>=4,<5"],
  ["pip:httpx[http2, cli]==0.27.*", "pip:httpx[http2,cli]==0.27.*"],
  ["npm: @types/node@^22", "npm:@types/node@^22"],
  ["npm:typescript@next", "npm:typescript@next"],
])("%s is %s", ([written = "", text]) => {
  expect(parsePackage(written).text).toBe(text);
});

test.for(
  [
    ["", "pip:", "-y", "git-", "jq=1-", "git curl", "git,curl", "git;id", "$(id)", "./a.deb", "~i", "cargo:rg"],
    ["pip:-r", "pip:.", "pip:a.whl", "pip:a.tar.gz[x]", "pip:a@https://a.test/a", "pip:a=1", "pip:git+ssh://a.test"],
    ["npm:--global", "npm:user/repo", "npm:a@..", "npm:a@b.tgz", "npm:a@file:b", "npm:jest @types/jest", "a\nb"],
  ].flat(),
)("%j is refused", (written) => {
  expect(() => parsePackage(written)).toThrow(JSON.stringify(written));
  expect(PackageText.safeParse(written).success).toBe(false);
});

test("whatever is accepted is one word that is no option or path, and parses to itself", async () => {
  const pieces = [..."ab19-+._=<>@/:~^*[], \t;$'".split(""), "apt:", "pip:", "npm:", "git", "==", "2.0"];
  const lines = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(""));
  const property = fc.property(fc.constantFrom("ab", "pip:a", "npm:a", "npm:", "pip:"), lines, (start, rest) => {
    const text = PackageText.safeParse(start + rest).data;
    if (text === undefined) return;
    expect(text).toMatch(/^(apt|pip|npm):[a-z0-9@][^\s;$']*$/);
    expect(parsePackage(text).text).toBe(text);
  });
  await fc.assert(property, { seed: 7, numRuns: 3000 });
});

test("a manifest reads the same however it was typed, and a mistake costs only its line", () => {
  const texts = (manifest: string) => parseManifest(manifest).packages.map((each) => each.text);
  expect(texts("\ufeff# tools\r\n\r\n  git\t# why\r\npip: requests\u00a0\rgit")).toEqual(["apt:git", "pip:requests"]);
  expect(parseManifest("git\n\npip3:flask\njq\njq=1.6\n")).toMatchObject({
    packages: [{ line: 1 }, { line: 4 }],
    mistakes: [
      { line: 3, hint: "did you mean pip:?" },
      { line: 5, message: '"jq=1.6" is also on line 4, as apt:jq' },
    ],
  });
});
