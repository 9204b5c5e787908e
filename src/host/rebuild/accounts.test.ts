import * as fc from "fast-check";
import { expect, test } from "vitest";
import { mergeAccounts, tableOf } from "./accounts.ts";

type Accounts = [name: string, id: number][];

function filesOf(accounts: Accounts) {
  const lines = (line: (name: string, id: number) => string) =>
    [["root", 0] as const, ...accounts].map(([name, id]) => `${line(name, id)}\n`).join("");
  return {
    passwd: lines((name, id) => `${name}:x:${id}:${id}::/home/${name}:/bin/sh`),
    group: lines((name, id) => `${name}:x:${id}:`),
    shadow: lines((name) => `${name}:!:1:0:9:7:::`),
    gshadow: lines((name) => `${name}:!::`),
  };
}

const accounts = fc
  .tuple(fc.shuffledSubarray("abcde".split("")), fc.shuffledSubarray([100, 101, 102, 1000, 1001], { minLength: 5 }))
  .map(([names, ids]): Accounts => names.map((name, at) => [name, ids[at]!]));

test("every kept file has the owner of the same name afterwards, and the new image's accounts are untouched", async () => {
  const property = fc.property(accounts, accounts, (mine, theirs) => {
    const ids = new Set(mine.map(([, id]) => id));
    const sides = { base: filesOf([]), mine: filesOf(mine), theirs: filesOf(theirs) };
    const { files, uids, gids } = mergeAccounts(sides, { uids: ids, gids: ids, users: [] });
    for (const [file, renumbered] of [["passwd", uids] as const, ["group", gids] as const]) {
      const rows = [...tableOf(files[file]).values()];
      const namesOf = (id: number) => rows.filter((row) => row[2] === String(id)).map(([name]) => name);
      for (const [name, id] of mine) expect(namesOf(renumbered.get(id) ?? id)).toEqual([name]);
      expect(files[file].startsWith(sides.theirs[file])).toBe(true);
    }
    for (const [name] of mine) expect(tableOf(files.passwd).get(name)?.[3]).toBe(tableOf(files.group).get(name)?.[2]);
    expect([...tableOf(files.shadow).keys()]).toEqual([...tableOf(files.passwd).keys()]);
  });
  await fc.assert(property, { seed: 11, numRuns: 300 });
});

test("a shell, a password and a membership that the user changed are carried, and a package's account is not", () => {
  const base = filesOf([
    ["user", 1000],
    ["docker", 101],
  ]);
  const mine = {
    ...base,
    passwd: `${base.passwd.replace("user:/bin/sh", "user:/bin/zsh")}redis:x:105:105::/:/bin/false\n`,
    group: base.group.replace("docker:x:101:", "docker:x:101:user"),
    shadow: base.shadow.replace("user:!", "user:$y$hash"),
  };
  const { files, carried } = mergeAccounts(
    { base, mine, theirs: base },
    { uids: new Set(), gids: new Set(), users: [] },
  );
  expect(files).toMatchObject({ group: mine.group, shadow: mine.shadow, passwd: mine.passwd.replace(/redis.*\n/, "") });
  expect(carried).toEqual([]);
});
