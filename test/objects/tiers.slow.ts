// Too long for CI: the whole base image goes up and comes back, and a microVM boots twice.

import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterAll, beforeAll, expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { openImages } from "../../src/host/images/store.ts";
import type { UploadRef } from "../../src/host/interface/objects.ts";
import { openObjects } from "../../src/host/objects/index.ts";
import { openPool } from "../../src/host/storage/pool.ts";
import { makeHome } from "../harness/homes.ts";
import { PATIENCE, ROOT, sh, type TestServer, testWith } from "../harness/index.ts";
import { startS3, type TestS3 } from "../harness/s3.ts";
import { describeDisk, diskIn, smallMachine } from "./fixtures.ts";

const LONG = 1_200_000;
let s3: TestS3;
beforeAll(async () => {
  s3 = await startS3();
});
afterAll(() => s3[Symbol.asyncDispose]());

const test = testWith(async () => ({ config: { objects: { url: "s3://berth" } }, env: s3.env, runtimes: true }));

async function lastSent({ berth }: TestServer, machine: string): Promise<number> {
  const uploads = await berth.timeline.list({ machine, kind: "snapshot.uploaded" }).toArray();
  return Number(uploads.at(-1)?.data.sent) / MiB;
}

test("processes that were archived live carry on from object storage", { timeout: LONG }, async ({ server, berth }) => {
  const machine = await smallMachine(server, { isolation: "gvisor" });
  const shell = await machine.commands.start(
    ["bash", "-c", "exec 3>log; word=$RANDOM; echo $word; read; echo $word >&3"],
    {
      interactive: true,
    },
  );
  const word = Buffer.from((await shell.output().next()).value.data).toString();
  await machine.archive({ live: true });
  await berth.storage.offload({ machine: machine.id });
  expect(await machine.resume()).toMatchObject({ state: "running", reason: null });
  await shell.write("\n");
  await expect.poll(() => machine.files.readText("log"), PATIENCE).toBe(word);
});

test("a change in a microVM's disk sends about that much", { timeout: LONG }, async ({ server, berth }) => {
  const machine = await smallMachine(server, { isolation: "microvm", memory: "256M", disk: "1G" });
  await sh(machine, "head -c 20000000 /dev/urandom >big; sync");
  await berth.storage.offload({ snapshot: (await machine.snapshot()).id });
  const sum = await sh(machine, "dd if=/dev/urandom of=big bs=1M seek=7 count=1 conv=notrunc; sync; sha256sum big");
  await machine.archive();
  const before = await describeDisk(await diskIn(server));
  await berth.storage.offload({ machine: machine.id });
  const sent = await lastSent(server, machine.id);
  console.log("MiB sent for a 1 MiB change in a microVM:", sent);
  expect(sent).toBeLessThan(2);
  await machine.snapshot();
  expect(await describeDisk(await diskIn(server))).toEqual(before);
  expect(await sh(machine, "sha256sum big")).toBe(sum);
});

test("Docker's data comes back, and the base image matches its digest", { timeout: LONG }, async ({
  server,
  berth,
}) => {
  const machine = await berth.machines.create();
  await sh(
    machine,
    `mkdir -p box/bin && cp /usr/bin/busybox box/bin && ln -s busybox box/bin/sh && echo old >box/old
     tar -C box -c . | docker import - box; docker run --name first box sh -c 'busybox rm /old; echo built >/note'
     docker commit first app`,
  );
  await machine.archive();
  const before = await describeDisk(await diskIn(server));
  console.time("the base image and a disk went up");
  await berth.storage.offload({ machine: machine.id });
  console.timeEnd("the base image and a disk went up");
  console.log((await berth.storage.report()).objects, await berth.images.list().toArray());

  // The server's own programs come from that image, so it is fetched into another pool.
  await using other = await makeHome();
  const [images, digest] = [openImages(other.pool), machine.imageDigest];
  await images.remove(digest);
  const pool = await openPool({ home: other, settings: { directory: other.pool, reserve: 0 } });
  const { endpoint, accessKeyId, secretAccessKey } = s3;
  const settings = { endpoint, accessKeyId, secretAccessKey, region: "us-east-1" };
  const objects = openObjects({ pool, images, s3: settings, porter: join(ROOT, "dist/porter.js") });
  using database = new DatabaseSync(server.home.database, { readOnly: true });
  const upload = database
    .prepare("select id, folder, checksum from uploads where subject = ?")
    .get(digest) as UploadRef;
  console.time("the base image came back");
  await objects.fetch({ upload, into: { kind: "image", digest, name: "base" } });
  console.timeEnd("the base image came back");
  expect(await images.list()).toMatchObject([{ digest }]);

  await machine.snapshot();
  expect(await describeDisk(await diskIn(server))).toEqual(before);
  expect(await sh(machine, "docker run --rm app sh -c 'busybox cat /note; test ! -e /old'")).toBe("built");
});
