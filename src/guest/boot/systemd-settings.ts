// What systemd must be told in any image. It goes under /run, so the disk stays the user's, and /etc overrides it.
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { attempt, MISSING, unless } from "../failures.ts";
import { readSmallFile } from "../linux/small-files.ts";
import { OOM_SCORE_OF_PROGRAMS } from "../linux/spawn.ts";
import { patience } from "../vm/kernel.ts";

export const UNIT_DIRECTORY = "/run/systemd/system";

const MASKED = [
  // The kernel is not the machine's to set up.
  "sys-kernel-config.mount",
  "sys-kernel-debug.mount",
  "sys-kernel-tracing.mount",
  "systemd-modules-load.service",
  // There is no console to log in at.
  "getty.target",
  "getty@.service",
  "console-getty.service",
  "container-getty@.service",
  "systemd-firstboot.service",
  // /tmp is part of the disk, and lasts as the rest of it does.
  "tmp.mount",
  "systemd-tmpfiles-clean.timer",
];

const files = () => ({
  "/run/systemd/system.conf.d/berth.conf": `[Manager]
DefaultTimeoutStartSec=${90 * patience()}s
DefaultTimeoutStopSec=5s
DefaultOOMScoreAdjust=${OOM_SCORE_OF_PROGRAMS}
`,
  // pam_systemd would set this. The base image leaves it out, as it moves processes out of their command's cgroup.
  "/run/systemd/system/user@.service.d/berth.conf": "[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\n",
  // Its builder probes for 32-bit support, which seccomp ends with a signal. That would leave a /core on the disk.
  "/run/systemd/system/docker.service.d/berth.conf": "[Service]\nLimitCORE=0\n",
  // Takes the place of the image's file of this name, which empties these at boot or by age.
  "/run/tmpfiles.d/tmp.conf": "d /tmp 1777 root root -\nd /var/tmp 1777 root root -\n",
});

const CONTAINERS = "/var/lib/docker/containers";

function hasContainersToRestart(): boolean {
  const restarts = /"RestartPolicy":\{"Name":"(always|unless-stopped|on-failure)"/;
  const ids = unless(MISSING, () => readdirSync(CONTAINERS)) ?? [];
  return ids.some((id) => restarts.test(readSmallFile(`${CONTAINERS}/${id}/hostconfig.json`) ?? ""));
}

export function writeSystemdSettings(): void {
  // Docker starts at the first use of its socket, and such containers would stay down until then.
  attempt("asking for Docker at boot", () => {
    if (!hasContainersToRestart()) return;
    mkdirSync(`${UNIT_DIRECTORY}/multi-user.target.d`, { recursive: true });
    writeFileSync(
      `${UNIT_DIRECTORY}/multi-user.target.d/berth.conf`,
      "[Unit]\nWants=docker.service\nAfter=docker.service\n",
    );
  });
  for (const unit of MASKED) {
    attempt(`masking ${unit}`, () => {
      rmSync(`${UNIT_DIRECTORY}/${unit}`, { force: true });
      symlinkSync("/dev/null", `${UNIT_DIRECTORY}/${unit}`);
    });
  }
  for (const [path, content] of Object.entries(files())) {
    attempt(`writing ${path}`, () => {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
    });
  }
}
