import { posix } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { layMounts, MountList, mountOf, readMount } from "./mounts.ts";

const SEED = { seed: 13, numRuns: 500 };
const name = fc.stringMatching(/^[a-zé_,#?%]([\w.é ,#%-]{0,6}[a-z])?$/);
const path = fc.array(name, { minLength: 1, maxLength: 4 }).map((names) => `/mnt/${names.join("/")}`);
const sources = {
  volume: fc.stringMatching(/^[a-z]([a-z0-9-]{0,10}[a-z])?$/),
  bucket: fc.constantFrom("s3://data", "s3://my.data/a:b/c d/", "s3://data/x?secret=KEY&region=auto&scheme=http"),
  repository: fc.constantFrom("git+https://git.example.test:8443/a.git#refs/pull/7/head", "git+git://[::1]/a"),
};

test("a mount reads back as the source, path and mode that it was written from", async () => {
  for (const [kind, source] of Object.entries(sources)) {
    await fc.assert(
      fc.asyncProperty(source, path, fc.constantFrom("", ":ro"), async (from, to, mode) => {
        const readOnly = mode === ":ro" || kind === "repository";
        expect(readMount(`${from}:${to}/${mode}`)).toMatchObject({ kind, source: from, path: to, readOnly });
      }),
      SEED,
    );
  }
});

test("whatever is written, a path that passes is plain and clear of the machine's own, and no password is quoted", async () => {
  const piece = fc.constantFrom(..."/ / / .. . : :ro proc run etc var lib docker .berth data @ ? # \0 \n".split(" "));
  const text = fc.array(piece, { maxLength: 7 }).map((pieces) => pieces.join(""));
  const start = fc.constantFrom(
    "data",
    "s3://data/",
    "s3://id:hunter2@",
    "git+https://me:hunter2@a.test/",
    "git+file:",
  );
  let passed = 0;
  await fc.assert(
    fc.asyncProperty(start, text, text, async (first, source, target) => {
      const read = readMount(`${first}${source}:/${target}`);
      if (typeof read === "string") {
        expect(read).not.toContain("hunter2");
        return;
      }
      passed++;
      expect(read.path).toBe(posix.resolve(read.path));
      expect(read.path).not.toMatch(/^\/(proc|run|\.berth|var\/lib\/docker)(\/|$)|^\/(etc|var|var\/lib)?$|[\0\n:]/);
      expect(read.source).not.toMatch(/hunter2|^git\+file/);
      if (read.kind === "bucket") expect(read.prefix.split("/")).not.toContain("..");
    }),
    { ...SEED, numRuns: 5000 },
  );
  expect(passed).toBeGreaterThan(50);
});

test("an environment's mounts give way to a machine's own, so that none is ever inside another", async () => {
  const near = fc.array(fc.constantFrom("a", "b", "ab"), { minLength: 1, maxLength: 3 });
  const list = fc
    .array(
      near.map((names) => `data:/${names.join("/")}`),
      { maxLength: 3 },
    )
    .filter((texts) => MountList.safeParse(texts).success);
  await fc.assert(
    fc.asyncProperty(list, list, async (defaults, own) => {
      const laid = layMounts(defaults, own);
      expect(laid).toEqual(expect.arrayContaining(own));
      const paths = laid.map((text) => `${mountOf(text).path}/`);
      for (const outer of paths) expect(paths.filter((inner) => inner.startsWith(outer))).toHaveLength(1);
    }),
    SEED,
  );
  expect(layMounts(["a:/a", "b:/ab"], ["c:/a/b"])).toEqual(["b:/ab", "c:/a/b"]);
});

test.for([
  ["data", "VOLUME:/PATH"],
  ["s3://data/prefix", "VOLUME:/PATH"],
  ["data:relative", "VOLUME:/PATH"],
  ["data:/x:readonly", "VOLUME:/PATH"],
  ["/home/me:/x", "directory of the host"],
  ["data:/", "own /"],
  ["s3://data?endpoint=a.test:/x", "only secret, region and scheme"],
  ["git+ext::sh -c id:/x", "https, http or git"],
  ["git+ssh://git.example.test/a.git:/x", "https, http or git"],
  ["git+https://a.test/a#--upload-pack=x:/x", "a branch, a tag or a commit"],
  ["git+https://a.test/a:/x:rw", "`repo` clones one"],
])("%s is refused", ([text = "", why = ""]) => expect(readMount(text)).toContain(why));
