import type { HostObjects } from "../../../host/interface/objects.ts";
import type { FleetCore } from "../fleet.ts";
import { onHost } from "../holdings.ts";
import { linkTo, requireHolder, requireImageHolder } from "../where.ts";
import { anyHost, hostOf } from "./hosts.ts";

export function routeObjects(core: FleetCore): HostObjects {
  return {
    async upload(job, signal) {
      const { source } = job;
      const holder =
        source.kind === "image" ? requireImageHolder(core, source.digest) : requireHolder(core, source.snapshotId);
      return linkTo(core, await holder).objects.upload(job, signal);
    },
    async fetch(job, signal) {
      const { into } = job;
      const host = into.kind === "image" ? onHost(core, anyHost(core, "diskRoom").row) : await hostOf(core, into);
      return host.objects.fetch(job, signal);
    },
    verify: async (upload, signal) => anyHost(core, "memoryAvailable").link.objects.verify(upload, signal),
    differs: async (job, signal) => (await hostOf(core, job.disk)).objects.differs(job, signal),
    remove: async (uploads, signal) => anyHost(core, "memoryAvailable").link.objects.remove(uploads, signal),
  };
}
