// The files of a stock Debian server, as its installer would leave them, with Docker and Berth's host packages.
import { chmod, mkdtempDisposable, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { BUNDLED_KEYS, gatherKeys } from "../../src/host/images/debian/keyring.ts";
import { hostMirrors, sourcesList, transportSettings } from "../../src/host/images/debian/mirrors.ts";
import { mmdebstrap } from "../../src/host/images/debian/mmdebstrap.ts";
import { missingPackages } from "../../src/host/requirements/packages.ts";
import { run } from "../../src/lib/programs.ts";

export const Suite = z.enum(["trixie", "bookworm"]);
export type Suite = z.output<typeof Suite>;

export function packagesOf(suite: Suite): string[] {
  return [
    ["linux-image-cloud-amd64", "systemd-sysv", "udev", "dbus", "libpam-systemd", "apparmor"],
    ["openssh-server", "sudo", "procps", "curl", "busybox-static"],
    suite === "trixie" ? ["docker.io", "docker-cli"] : ["docker.io"],
    missingPackages(() => false),
  ].flat();
}

export async function installDebian(suite: Suite, target: string): Promise<void> {
  await using scratch = await mkdtempDisposable(join(tmpdir(), "berth-stock-"));
  // apt checks signatures as a user of its own.
  await chmod(scratch.path, 0o755);
  const [keyring, settings] = [join(scratch.path, "keys"), join(scratch.path, "apt.conf")];
  await gatherKeys(keyring, { bundled: BUNDLED_KEYS });
  const transport = transportSettings(await run("apt-config", ["dump"]));
  await writeFile(settings, ['Acquire::Languages "none";', ...transport, ""].join("\n"), { mode: 0o600 });
  const mirrors = await hostMirrors();
  await mmdebstrap({
    suite,
    target,
    sources: mirrors && sourcesList(mirrors, suite),
    options: [
      `--aptopt=${settings}`,
      `--keyring=${keyring}`,
      ...["force-unsafe-io", "path-exclude=/usr/share/doc/*", "path-exclude=/usr/share/locale/*"].map(
        (option) => `--dpkgopt=${option}`,
      ),
      "--variant=minbase",
      `--include=${packagesOf(suite).join(",")}`,
    ],
    onLine: (line) => line.startsWith("I: ") && process.stderr.write(`    ${line.slice(3)}\n`),
  });
}
