// The built agent in a real container, with no server and no base image: the host's /usr stands in for one.
// Set GUEST_TEST_IMAGE to an unpacked base image to run the same tests on that.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, chown, copyFile, mkdir, mkdtemp, readlink, rm, symlink, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { GiB } from "../../src/contract/units.ts";
import { connectGuest, type GuestConnection } from "../../src/host/guest/connection.ts";
import { findBun, GUEST_INIT, installGuestTools } from "../../src/host/guest/tools.ts";
import { cgroupAt, findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { leaseIdRange, releaseIdRange } from "../../src/host/linux/id-ranges.ts";
import { listenForChild } from "../../src/host/linux/listening-socket.ts";
import { createMachineNamespaces } from "../../src/host/linux/namespaces.ts";
import { stageRoot } from "../../src/host/runtimes/container/root.ts";
import { runContainer } from "../../src/host/runtimes/container/runc.ts";
import { DISK_LAYOUT, OFF_OVERLAY } from "../../src/host/storage/disk-layout.ts";
import { run } from "../../src/lib/programs.ts";

const IMAGE = process.env.GUEST_TEST_IMAGE;
const LIBRARIES = `usr/lib/${process.arch === "arm64" ? "aarch64" : "x86_64"}-linux-gnu`;

async function put(path: string, content: string, mode = 0o644): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content, { mode });
}

/** Gives the host's C library, and a "busybox" that runs the host's program of the same name. */
async function makeStandInBase(root: string): Promise<string> {
  await put(join(root, "usr/bin/busybox"), '#!/bin/sh\nexec "$@"\n', 0o755);
  await mkdir(join(root, "usr/lib/openssh"), { recursive: true });
  await copyFile("/usr/bin/true", join(root, "usr/lib/openssh/sftp-server"));
  await symlink(`/${LIBRARIES}`, join(root, LIBRARIES));
  return root;
}

async function makeStandInImage(root: string): Promise<string> {
  await put(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/bash\nuser:x:1000:1000::/home/user:/bin/bash\n");
  await put(join(root, "etc/group"), "root:x:0:\nsudo:x:27:user\nuser:x:1000:\n");
  for (const name of ["root", "home/user", "tmp", "usr", "var"]) await mkdir(join(root, name), { recursive: true });
  await chown(join(root, "home/user"), 1000, 1000);
  await chmod(join(root, "tmp"), 0o1777);
  await chmod(join(root, "root"), 0o700);
  for (const name of ["bin", "sbin", "lib", "lib64"].filter((link) => existsSync(`/${link}`))) {
    await symlink(await readlink(`/${name}`), join(root, name));
  }
  return root;
}

export async function prepare() {
  const directory = await mkdtemp("/var/tmp/berth-guest-");
  await chmod(directory, 0o711);
  const bundle = join(directory, "guest.js");
  const entry = join(import.meta.dirname, "../../src/guest/main.ts");
  await build({
    entryPoints: [entry],
    outfile: bundle,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node24",
    external: ["bun:*"],
  });
  const baseRoot = IMAGE ?? (await makeStandInBase(join(directory, "base")));
  const inputs = { directory: join(directory, "tools"), bundle, bun: findBun(), baseRoot };
  return {
    directory,
    inputs,
    tools: await installGuestTools(inputs),
    image: IMAGE ?? (await makeStandInImage(join(directory, "image"))),
    [Symbol.asyncDispose]: () => rm(directory, { recursive: true, force: true }),
  };
}

export type Workshop = Awaited<ReturnType<typeof prepare>>;
export type Sandbox = Awaited<ReturnType<typeof startSandbox>>;

export async function startSandbox({ directory: parent, tools, image }: Workshop) {
  await using undo = new AsyncDisposableStack();
  const directory = await mkdtemp(join(parent, "machine-"));
  const idBase = await leaseIdRange(directory);
  undo.defer(() => releaseIdRange(directory, idBase));
  await chown(directory, 0, idBase);
  await chmod(directory, 0o710);
  const disk = join(directory, "disk");
  for (const name of [DISK_LAYOUT.upper, DISK_LAYOUT.work, ...OFF_OVERLAY.map((part) => part.directory)]) {
    await mkdir(join(disk, name), { recursive: true });
  }
  const cgroup = cgroupAt(await findCgroupLayout(), `berth-guest-test-${randomBytes(4).toString("hex")}`);
  undo.defer(() => cgroup.destroy());
  await cgroup.create();
  await cgroup.delegate(idBase);

  using namespaces = await createMachineNamespaces(idBase);
  await run("nsenter", [`--net=${namespaces.path("net")}`, "ip", "link", "set", "lo", "up"]);
  await using staged = await stageRoot({ stage: join(directory, "stage"), image, disk, tools, idBase });
  // The host's own systemd is hidden behind an empty directory.
  const hostPrograms = [
    { source: "/usr", destination: "/usr", readOnly: true },
    ...(existsSync("/usr/lib/systemd")
      ? [{ source: join(image, "var"), destination: "/usr/lib/systemd", readOnly: true }]
      : []),
  ];
  const socketPath = join(directory, "agent.sock");
  using listener = listenForChild(socketPath);
  await runContainer({
    directory,
    agentSocket: listener.fd,
    plan: {
      hostname: "unnamed",
      init: GUEST_INIT,
      root: staged.root,
      binds: [...staged.binds, ...(IMAGE || !existsSync(join(image, "usr")) ? [] : hostPrograms)],
      idBase,
      userNamespace: namespaces.path("user"),
      networkNamespace: namespaces.path("net"),
      cgroupPath: cgroup.guestPath,
      memory: GiB,
    },
  });
  const held = undo.move();
  return {
    cgroup,
    connect(onClose?: () => void): GuestConnection {
      const guest = connectGuest({ connect: () => connect(socketPath), onClose });
      held.defer(() => guest.close());
      return guest;
    },
    [Symbol.asyncDispose]: () => held.disposeAsync(),
  };
}
