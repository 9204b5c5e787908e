import { mkdir, open } from "node:fs/promises";
import { join } from "node:path";
import { allEnded } from "../../../lib/waiting.ts";
import { bindMount, detach, makePrivate, mount } from "../../linux/mounts.ts";
import { createMountMapping } from "../../linux/namespaces.ts";
import { DISK_LAYOUT, OFF_OVERLAY } from "../../storage/disk-layout.ts";
import { checkMountPoint } from "../../volumes/slots.ts";
import type { Bind } from "./spec.ts";

export interface StagedRoot extends AsyncDisposable {
  root: string;
  binds: Bind[];
}

/**
 * Mounts a machine's file systems under `stage` for runc to take. The container keeps its own copies, so the stage is
 * taken down as soon as it runs: the host holds no mount for a running machine, and none can be left behind.
 */
export async function stageRoot(options: {
  stage: string;
  image: string;
  disk: string;
  tools: string;
  mounts?: Bind[];
  idBase: number;
}): Promise<StagedRoot> {
  const { stage, idBase } = options;
  const at = (...parts: string[]): string => join(stage, ...parts);
  await using undo = new AsyncDisposableStack();

  await mkdir(stage, { recursive: true });
  // runc walks here as the machine's root. Nobody else may.
  await mount({ type: "tmpfs", target: stage, data: `mode=0710,gid=${idBase},size=64k` });
  undo.defer(() => detach(stage));
  await makePrivate(stage);
  await allEnded(["image", "disk", "tools", "root"].map((name) => mkdir(at(name))));

  using mapping = await createMountMapping(idBase);
  await using idMap = await open(mapping.path("user"));
  await allEnded([
    bindMount({ source: options.image, target: at("image"), readOnly: true, idMap: idMap.fd }),
    bindMount({ source: options.disk, target: at("disk"), idMap: idMap.fd }),
    bindMount({ source: options.tools, target: at("tools"), readOnly: true }),
  ]);
  const layers = `lowerdir=${at("image")},upperdir=${at("disk", DISK_LAYOUT.upper)},workdir=${at("disk", DISK_LAYOUT.work)}`;
  // Stated in full, since the defaults differ between kernels and decide what a disk holds.
  await mount({ type: "overlay", target: at("root"), data: `${layers},index=off,metacopy=off,redirect_dir=on` });
  for (const { destination } of options.mounts ?? []) await checkMountPoint(at("root"), destination);

  const mounts = undo.move();
  return {
    root: at("root"),
    binds: [
      { source: at("tools"), destination: "/.berth", readOnly: true },
      ...OFF_OVERLAY.map(({ directory, guestPath }) => ({
        source: at("disk", directory),
        destination: guestPath,
        readOnly: false,
      })),
      ...(options.mounts ?? []),
    ],
    [Symbol.asyncDispose]: () => mounts.disposeAsync(),
  };
}
