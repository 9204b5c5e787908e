// A VM's disk is read with no kernel. These need no VM: mke2fs makes the disks. The journal is in ./promises.ts.
import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { mkdtempDisposable } from "node:fs/promises";
import { join } from "node:path";
import * as fc from "fast-check";
import { test as base, expect } from "vitest";
import { BerthError } from "../../src/contract/errors.ts";
import { GiB, MiB } from "../../src/contract/units.ts";
import type { Output } from "../../src/host/diff/walker/pipes.ts";
import { packTrees } from "../../src/host/exports/pack.ts";
import { unpackTrees } from "../../src/host/exports/unpack.ts";
import { formatWritable } from "../../src/host/runtimes/microvm/format.ts";
import { openExt4 } from "../../src/host/runtimes/microvm/reader/ext4.ts";
import { packExt4 } from "../../src/host/runtimes/microvm/reader/pack.ts";
import { VM_DISK } from "../../src/host/storage/disk-layout.ts";
import { run } from "../../src/lib/programs.ts";

const TREE = String.raw`
mkdir -p {tree,copy,folded,imported}/{upper,docker,containerd} folded/vm tree/upper/{many,hides}; cd tree/upper
echo text > plain; ln plain ../docker/linked; : > empty; echo odd > $'caf\xe9\n'; chown 70000:70001 plain; chmod 4755 plain
for n in $(seq 0 2 60); do head -c 4096 /dev/urandom | dd of=holes bs=4096 seek=$n conv=notrunc status=none; done
echo far | dd of=holes bs=1G seek=5 conv=notrunc status=none
ln -s plain short; ln -s "$(printf 'long/%.0s' {1..40})" long; mkfifo fifo; mknod gone c 0 0
(cd many; touch entry-with-a-long-name-{1..200})
setfattr -n trusted.overlay.opaque -v y hides; setfattr -n user.small -v 1 empty
setfattr -n user.large -v "$(printf 'x%.0s' {1..900})" empty
setfattr -n system.posix_acl_access -v 0x0200000001000600ffffffff02000400e803000004000400ffffffff10000400ffffffff20000000ffffffff empty
find .. -exec touch -h -d @1700000000 {} +`;

const test = base.extend<{ at(name: string): string }>({
  at: [
    // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      await using scratch = await mkdtempDisposable("/var/tmp/berth-ext4-");
      await run("bash", ["-ec", TREE], { cwd: scratch.path });
      await use((name) => join(scratch.path, name));
    },
    { scope: "file" },
  ],
});

function written(write: (output: Output) => void): Buffer {
  const pieces: Buffer[] = [];
  write({ write: (bytes) => void pieces.push(Buffer.from(bytes)), flush() {} });
  return Buffer.concat(pieces);
}

const read = (fd: number): Buffer => written((output) => packExt4(openExt4(fd, 64 * MiB), output));

const packed = (directory: string): Buffer => written((output) => packTrees({ kind: "disk", directory }, output));

function unpack(records: Buffer, directory: string): void {
  let at = 0;
  const input = {
    read(most: number) {
      const piece = records.subarray(at, at + most);
      at += piece.length;
      return piece;
    },
  };
  unpackTrees({ kind: "disk", directory, maxBytes: 64 * MiB }, input);
}

test("all that is on a disk comes out as it went in", async ({ at }) => {
  await formatWritable(at("disk"), at("tree"), 20 * GiB);
  const fd = openSync(at("disk"), "r");
  unpack(read(fd), at("copy"));
  closeSync(fd);
  expect(packed(at("tree")).includes("system.posix_acl_access")).toBe(true);
  expect(packed(at("copy")).toString("latin1")).toBe(packed(at("tree")).toString("latin1"));
});

test("an export carries the disk as the file that it is", async ({ at }) => {
  await formatWritable(join(at("folded"), VM_DISK), at("tree"), 64 * MiB);
  unpack(packed(at("folded")), at("imported"));
  await expect(
    run(
      "cmp",
      ["folded", "imported"].map((name) => join(at(name), VM_DISK)),
    ),
  ).resolves.toBe("");
});

test("a damaged disk is read or refused, and never loops", async ({ at }) => {
  await formatWritable(at("small"), at("tree"), 64 * MiB);
  const sound = readFileSync(at("small"));
  // Each byte that says something, but for the many names.
  const places: number[] = [];
  for (let place = 0; place < sound.length; place += 4096) {
    const block = sound.subarray(place, place + 4096);
    if (block.includes("entry-with") || block.equals(Buffer.alloc(4096))) continue;
    for (let offset = 0; offset < 4096; offset++) if (offset < 128 || block.includes(0)) places.push(place + offset);
  }
  const fd = openSync(at("small"), "r+");
  const damage = fc.array(fc.tuple(fc.nat(places.length - 1), fc.nat(255)), { minLength: 50, maxLength: 400 });
  const outcomes = new Set<string>();
  await fc.assert(
    fc.asyncProperty(fc.noBias(damage), async (changes) => {
      for (const [index, byte] of changes) writeSync(fd, Buffer.of(byte), 0, 1, places[index]);
      try {
        read(fd);
        outcomes.add("read");
      } catch (error) {
        if (!(error instanceof RangeError || error instanceof BerthError)) throw error;
        outcomes.add("refused");
      }
      for (const [index] of changes) writeSync(fd, sound, places[index], 1, places[index]);
    }),
    { seed: 10, numRuns: 150 },
  );
  closeSync(fd);
  expect(outcomes).toEqual(new Set(["read", "refused"]));
});
