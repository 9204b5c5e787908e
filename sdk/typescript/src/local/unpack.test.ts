import * as fs from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { Header, type HeaderData } from "tar";
import { expect, test } from "vitest";
import { scratch } from "../../../../test/clients/stand-in.ts";
import { BerthError } from "../errors.ts";
import { packLink, packTree } from "./pack.ts";
import { unpackTree } from "./unpack.ts";

function archive(entries: HeaderData[]): Buffer {
  const blocks = entries.flatMap((entry) => {
    const size = entry.type === "File" ? 4 : 0;
    const header = Buffer.alloc(512);
    new Header({ mode: 0o777, mtime: new Date(0), size, ...entry }).encode(header);
    return size ? [header, Buffer.from("evil".padEnd(512, "\0"))] : [header];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

async function* streamOf(bytes: Uint8Array) {
  for (let at = 0; at < bytes.length; at += 700) yield bytes.subarray(at, at + 700);
}

/** Everything about a tree that a copy should keep. */
function survey(root: string, under = "."): Record<string, unknown> {
  const path = join(root, under);
  const found = fs.lstatSync(path);
  if (found.isSymbolicLink()) return { [under]: fs.readlinkSync(path) };
  const facts = [found.mode, Math.floor(found.mtimeMs / 1000)];
  if (found.isFile()) return { [under]: [...facts, found.nlink, fs.readFileSync(path, "hex")] };
  return Object.assign({ [under]: facts }, ...fs.readdirSync(path).map((name) => survey(root, join(under, name))));
}

test("a tree comes back with its modes, times and links, absolute ones included", async () => {
  const source = scratch();
  const deep = join(source, "é".repeat(100), "d".repeat(200));
  fs.mkdirSync(deep, { recursive: true });
  fs.writeFileSync(join(deep, "large"), Buffer.alloc(300_000, 7));
  fs.writeFileSync(join(source, "@empty"), "", { mode: 0o400 });
  fs.writeFileSync(join(source, "run"), "#!/bin/sh", { mode: 0o751 });
  fs.utimesSync(join(source, "run"), 1e9, 1e9);
  fs.linkSync(join(source, "run"), join(source, "again"));
  fs.symlinkSync("/usr/bin/python3", join(source, "absolute"));
  fs.symlinkSync(`../../${"x".repeat(150)}`, join(source, "outward"));
  fs.mkdirSync(join(source, "sealed"), { mode: 0o555 });

  const target = join(scratch(), "copy");
  await unpackTree(packTree(source), target);
  expect(survey(target)).toEqual(survey(source));
  await unpackTree(packTree(source), target);
  expect({ ...survey(target), ".": null }).toEqual({ ...survey(source), ".": null });
});

test("a lone link survives a long name and a long target", async () => {
  const target = scratch();
  await unpackTree(streamOf(packLink("n".repeat(200), "/t".repeat(200))), target);
  expect(fs.readlinkSync(join(target, "n".repeat(200)))).toBe("/t".repeat(200));
});

test("no setuid bit, owner or device is made, and the caller's directory keeps its mode", async () => {
  const target = scratch();
  const entries: HeaderData[] = [
    { type: "Directory", path: "./" },
    { type: "File", path: "sh", mode: 0o6755, uid: 1234, gid: 1234 },
    { type: "BlockDevice", path: "disk" },
  ];
  expect(await unpackTree(streamOf(archive(entries)), target)).toEqual({ skipped: ["disk"] });
  expect(fs.statSync(join(target, "sh"))).toMatchObject({ mode: 0o100755, uid: process.getuid?.() });
  expect(fs.readdirSync(target)).toEqual(["sh"]);
  expect(fs.statSync(target).mode & 0o777).toBe(0o700);
});

test.for([
  ["cut inside a file", (tar: Buffer) => tar.subarray(0, 514)],
  ["that is not a tar", () => Buffer.alloc(2048, "junk")],
  ["that is empty", () => Buffer.alloc(0)],
] as const)("an archive %s is refused, and the file that it would replace is kept", async ([, damage]) => {
  const target = scratch();
  fs.writeFileSync(join(target, "file"), "mine");
  const tar = damage(archive([{ type: "File", path: "file" }]));
  await expect(unpackTree(streamOf(tar), target)).rejects.toMatchObject({ code: "invalid_archive" });
  expect(fs.readdirSync(target)).toEqual(["file"]);
  expect(fs.readFileSync(join(target, "file"), "utf8")).toBe("mine");
});

test("no run of entries touches anything outside the target, even over what an earlier run left", async () => {
  const base = scratch();
  const outside = join(base, "outside");
  fs.mkdirSync(outside, { mode: 0o700 });
  fs.writeFileSync(join(outside, "f"), "mine", { mode: 0o600 });
  const before = survey(outside);

  const path = fc.constantFrom(
    ".",
    "a",
    "a",
    "b",
    "a/f",
    "a/new",
    "b/a",
    "../outside/f",
    "a/../../outside/f",
    `${outside}/f`,
  );
  const linkpath = fc.constantFrom(outside, `${outside}/f`, "../outside", "../outside/f", "a", "a/f", "b");
  const entry = fc.oneof(
    fc.record({ type: fc.constantFrom("File" as const, "Directory" as const), path }),
    fc.record({ type: fc.constantFrom("SymbolicLink" as const, "Link" as const), path, linkpath }),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(entry, { minLength: 1, maxLength: 3 }), { minLength: 4 }), async (runs) => {
      const target = join(base, "target");
      for (const entries of runs) {
        await unpackTree(streamOf(archive(entries)), target).catch((error) => expect(error).toBeInstanceOf(BerthError));
        expect(survey(outside)).toEqual(before);
      }
      fs.rmSync(target, { recursive: true });
      expect(fs.readdirSync(base)).toEqual(["outside"]);
    }),
    { seed: 2, numRuns: 300 },
  );
});
