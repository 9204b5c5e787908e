import { BUSYBOX, LINE_OUT_FD, LISTENER_FD } from "../../../contract/guest/layout.ts";
import { GUEST_INIT } from "../../guest/tools.ts";
import { RANGE_SIZE } from "../../linux/id-ranges.ts";
import type { StagedRoot } from "../container/root.ts";
import { firstProcess } from "../container/spec.ts";

// The line to the host comes as stdin and stdout, the only descriptors that runsc hands to a restored sandbox again.
// runsc hides an empty /tmp under a tmpfs, which would lose its files at every stop.
const PRELUDE = `exec ${LISTENER_FD}<&0 ${LINE_OUT_FD}>&1 </dev/null >/dev/null 2>&1; ${BUSYBOX} umount /tmp; exec "$@"`;

/** The OCI runtime specification of a sandbox. */
export function sandboxSpec(plan: {
  hostname: string;
  staged: StagedRoot;
  idBase: number;
  networkNamespace: string;
  memory: number;
}): object {
  const ids = [{ containerID: 0, hostID: plan.idBase, size: RANGE_SIZE }];
  const special = (type: string, destination: string, ...options: string[]): object => ({
    type,
    source: type,
    destination,
    options,
  });
  const share = (fraction: number): string => `size=${Math.floor(plan.memory * fraction)}`;
  return {
    ociVersion: "1.0.2",
    hostname: plan.hostname,
    root: { path: plan.staged.root },
    process: firstProcess([BUSYBOX, "sh", "-c", PRELUDE, "init", ...GUEST_INIT]),
    mounts: [
      special("sysfs", "/sys"),
      // The sandbox's own, in which the agent limits processes.
      special("cgroup", "/sys/fs/cgroup"),
      special("tmpfs", "/dev/shm", "mode=1777", share(0.5)),
      special("tmpfs", "/run", "mode=755", share(0.25)),
      ...plan.staged.binds.map(({ source, destination, readOnly }) => ({
        type: "bind",
        source,
        destination,
        options: ["bind", "nodev", readOnly ? "ro" : "rw"],
      })),
    ],
    linux: {
      // Without a user namespace, runsc's kernel and its file server would run as the host's root.
      uidMappings: ids,
      gidMappings: ids,
      namespaces: [
        { type: "user" },
        { type: "network", path: plan.networkNamespace },
        ...["pid", "mount", "ipc", "uts"].map((type) => ({ type })),
      ],
    },
  };
}
