import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { BerthError } from "../../contract/errors.ts";
import { unless } from "../../lib/system-errors.ts";
import { createTurns } from "../../lib/turns.ts";
import { explainRefusal } from "../diff/walker/run.ts";
import type { Images } from "../images/store.ts";
import type { FetchTarget, HostObjects, Uploaded, UploadRef } from "../interface/objects.ts";
import { streamThrough } from "../linux/stream-through.ts";
import { commit, createSubvolume, flush, snapshotSubvolume } from "../storage/btrfs.ts";
import { DISK_LAYOUT, OFF_OVERLAY } from "../storage/disk-layout.ts";
import { diskPath, removeSubvolume, snapshotPath } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";
import { markArrival } from "./arrival.ts";
import { rememberOutages } from "./outage.ts";
import type { PorterJob } from "./porter/jobs.ts";
import { S3Settings } from "./settings.ts";

type Target<Kind> = Extract<FetchTarget, { kind: Kind }>;

export function openObjects(site: {
  pool: Pool;
  images: Images;
  s3: S3Settings | undefined;
  porter: string;
}): HostObjects {
  const { pool, images, s3 = S3Settings.parse({}) } = site;
  const turns = createTurns();
  const unlessSilent = rememberOutages();
  const { NODE_EXTRA_CA_CERTS, SSL_CERT_FILE } = process.env;

  function porter(job: PorterJob, signal: AbortSignal | undefined): Promise<unknown> {
    const input = Readable.from([Buffer.from(JSON.stringify({ s3, job }))]);
    const options = { input, signal, explain: explainRefusal, env: { NODE_EXTRA_CA_CERTS, SSL_CERT_FILE } };
    return unlessSilent(() => json(streamThrough(process.execPath, ["--use-system-ca", site.porter], options)));
  }

  /** A place that is cleared with `held`, or else at the next start. */
  function scratch(held: AsyncDisposableStack): string {
    const path = join(pool.root, "scratch", `fetch-${randomBytes(8).toString("hex")}`);
    return held.adopt(path, () => removeSubvolume(pool, path));
  }

  /** A disk as it is now, since its guest may write to it. Nothing is at the path if the host lacks the disk. */
  async function stillOf(diskId: string, held: AsyncDisposableStack): Promise<string> {
    const still = scratch(held);
    await unless("ENOENT", snapshotSubvolume(diskPath(pool, diskId), still, { readOnly: true }));
    return still;
  }

  async function fetchImage(upload: UploadRef, { name, digest }: Target<"image">, signal?: AbortSignal): Promise<void> {
    if ((await images.list()).some((image) => image.digest === digest)) return;
    await images.add({
      name,
      async fill(directory) {
        await porter({ job: "fetch", upload, tree: { kind: "image", directory }, like: [] }, signal);
      },
      imported(found) {
        if (found === digest) return;
        throw new BerthError("invalid_archive", `the upload of image ${name} does not match its digest`, {
          hint: "export a machine that stands on it from a host that has it, and import that here",
        });
      },
    });
  }

  async function fetchTree(upload: UploadRef, into: Target<"disk" | "snapshot">, place: string, signal?: AbortSignal) {
    if (into.kind === "snapshot" && existsSync(place)) return;
    await using held = new AsyncDisposableStack();
    const like = into.like.snapshotIds.map((id) => snapshotPath(pool, id));
    for (const diskId of into.like.diskIds) like.push(await stillOf(diskId, held));
    const directory = scratch(held);
    await createSubvolume(directory);
    for (const name of [...Object.values(DISK_LAYOUT), ...OFF_OVERLAY.map((entry) => entry.directory)])
      await mkdir(join(directory, name), 0o710);
    await markArrival(directory);
    await porter({ job: "fetch", upload, tree: { kind: "disk", directory, whole: true }, like }, signal);
    await flush(directory);

    // Only now, so that a machine that is at its limit still gets its data back.
    await pool.quotas.charge(directory, into.machineId);
    if (into.kind === "snapshot") {
      if (into.machineIsGone) await pool.quotas.retireMachine(into.machineId);
      return await snapshotSubvolume(directory, place, { readOnly: true });
    }
    await pool.removable();
    await removeSubvolume(pool, place);
    await rename(directory, place);
    await commit(place);
  }

  return {
    async upload({ source, ...job }, signal) {
      const tree =
        source.kind === "image"
          ? ({ kind: "image", directory: images.rootOf(source.digest), whole: true } as const)
          : ({ kind: "disk", directory: snapshotPath(pool, source.snapshotId), whole: true } as const);
      // One that is deleted half-way reads as empty, which must not pass for all of it.
      const check = (): void => {
        if (existsSync(tree.directory)) return;
        throw new BerthError("not_found", `the ${source.kind} to upload is not on this host`, {
          hint: "it was deleted or moved meanwhile",
        });
      };
      check();
      return (await porter({ job: "upload", tree, ...job }, signal).finally(check)) as Uploaded;
    },
    fetch({ upload, into }, signal) {
      if (into.kind === "image") return turns.take(into.digest, () => fetchImage(upload, into, signal));
      const place = into.kind === "disk" ? diskPath(pool, into.diskId) : snapshotPath(pool, into.snapshotId);
      return turns.take(place, () => fetchTree(upload, into, place, signal));
    },
    async verify(upload, signal) {
      await porter({ job: "verify", upload }, signal);
    },
    async differs({ upload, disk }, signal) {
      await using held = new AsyncDisposableStack();
      const tree = { kind: "disk", directory: await stillOf(disk.diskId, held), whole: true } as const;
      return existsSync(tree.directory) && (await porter({ job: "compare", upload, tree }, signal)) !== "same";
    },
    async remove(uploads, signal) {
      await porter({ job: "remove", uploads }, signal);
    },
  };
}
