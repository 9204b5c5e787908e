// What the guest's kernel runs first. The machine's usual first process runs below it, in a PID namespace, so the guest
// behaves as on the container tier, and whatever it kills or halts, its disk is still put in order.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { BUSYBOX, LISTENER_FD, TOOLS_DIRECTORY } from "../../../contract/guest/layout.ts";
import { GATEWAY_ADDRESS, LINK_PREFIX, MACHINE_ADDRESS } from "../../../contract/network/addresses.ts";
import { GUEST_INIT } from "../../guest/init.ts";
import { DISK_LAYOUT, OFF_OVERLAY } from "../../storage/disk-layout.ts";

const { upper, work } = DISK_LAYOUT;

// Under emulation each program that starts costs tens of milliseconds, so the shell does what it can by itself.
const INIT = `#!/busybox sh
set -e
/busybox mount -t proc proc /proc
mount -t devtmpfs -o nosuid,mode=755 devtmpfs /dev
for module in /*.ko; do insmod $module; done
mount -t ext4 -o ro /dev/vda /system
mount -t ext4 -o ro /dev/vdb /image
mount -t ext4 -o discard,noinit_itable,errors=remount-ro /dev/vdd /disk
echo 1 >/proc/sys/net/ipv6/conf/eth0/addr_gen_mode
ip link set lo up
ip address add ${MACHINE_ADDRESS}/${LINK_PREFIX} dev eth0
ip link set eth0 up
ip route add default via ${GATEWAY_ADDRESS}
until [ -e /dev/vport*p1 ] && [ -e /dev/vport*p2 ]; do sleep 0.01; done
set +e
set -- /dev/vport*p1 /dev/vport*p2
. /steward 3<>$2 &
renice -n -20 -p $!
unshare --mount --pid --fork /busybox sh /enter ${LISTENER_FD}<>$1
sync
fsfreeze --freeze /disk
poweroff -n -f
`;

const ENTER = `set -e
mount -t overlay -o lowerdir=/image:/system,upperdir=/disk/${upper},workdir=/disk/${work},index=off,metacopy=off,redirect_dir=on overlay /root
cd /root
mount -t ext4 -o ro /dev/vdc .${TOOLS_DIRECTORY}
${OFF_OVERLAY.map(({ directory, guestPath }) => `mount --bind /disk/${directory} .${guestPath} || :`).join("\n")}
mount -t proc -o nosuid,nodev,noexec proc proc
mount -t sysfs -o nosuid,nodev,noexec sysfs sys
mount -t cgroup2 -o nosuid,nodev,noexec cgroup2 sys/fs/cgroup
mount -t tmpfs -o nosuid,nodev,mode=755,size=25% tmpfs run
mount --bind /dev dev
mkdir -p dev/pts dev/shm dev/mqueue dev/net
mount -t devpts -o nosuid,noexec,ptmxmode=0666,mode=0620,gid=5 devpts dev/pts
mount -t tmpfs -o nosuid,nodev,mode=1777 tmpfs dev/shm
# There is no udev to make these. Opening one of the devices loads its module.
cp -a /devices/. dev
chmod 666 dev/fuse
rm dev/console
exec </dev/null >/dev/null 2>&1
mount --move . /
exec chroot . ${BUSYBOX} env -i container=berth PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin ${GUEST_INIT.join(" ")}
`;

// The agent cannot do this, since it would block on the frozen disk itself. See steward.ts for the host's side.
const STEWARD = `echo -1000 >/proc/self/oom_score_adj
thaw() { [ -z "$frozen" ] || fsfreeze --unfreeze /disk; frozen=; }
has() { for entry in "$1"/*; do [ -e "$entry" ] || [ -L "$entry" ] || return 1; return 0; done; }
while :; do
  # A write waits for the host to connect, and a read ends when it leaves.
  echo >&3
  while read -r id request; do
    thaw
    case $request in
      freeze) fsfreeze --freeze /disk && frozen=yes ;;
      daemons) has /disk/${upper}/etc/systemd/system || has /disk/docker/containers ;;
    esac
    # Aside, so that the disk is thawed even if the host has given up.
    echo "$id $?" >&3 &
  done <&3
  thaw
done
`;

const [FILE, DIRECTORY, LINK, DEVICE] = [0o100000, 0o40000, 0o120000, 0o20000];
type Entry = [path: string, mode: number, content?: string | Buffer, device?: [major: number, minor: number]];

/** In cpio's "newc" form. */
function archive(entries: Entry[]): Buffer {
  const padded = (bytes: Buffer): Buffer[] => [bytes, Buffer.alloc(-bytes.length & 3)];
  const all: Entry[] = [...entries, ["TRAILER!!!", 0]];
  return Buffer.concat(
    all.flatMap(([path, mode, content = "", device = [0, 0]], index) => {
      const data = Buffer.from(content);
      const fields = [index + 1, mode, 0, 0, 1, 0, data.length, 0, 0, ...device, path.length + 1, 0];
      const header = `070701${fields.map((field) => field.toString(16).padStart(8, "0")).join("")}${path}\0`;
      return [...padded(Buffer.from(header)), ...padded(data)];
    }),
  );
}

export async function machineInitramfs(busybox: string, bootModules: string): Promise<Buffer> {
  const modules = (await readdir(bootModules)).map(
    async (name): Promise<Entry> => [name, FILE | 0o644, await readFile(join(bootModules, name))],
  );
  const directories = ["proc", "system", "image", "disk", "sbin", "lib", "devices", "devices/net"];
  const streams = ["stdin", "stdout", "stderr"];
  return archive([
    ...directories.map((path): Entry => [path, DIRECTORY | 0o755]),
    ["busybox", FILE | 0o755, await readFile(busybox)],
    ["init", FILE | 0o755, INIT],
    ["enter", FILE | 0o644, ENTER],
    ["steward", FILE | 0o644, STEWARD],
    // The kernel asks for modules here, so they load on demand whatever the image lacks.
    ["sbin/modprobe", LINK | 0o777, "/busybox"],
    ["lib/modules", LINK | 0o777, "/system/usr/lib/modules"],
    ["devices/fd", LINK | 0o777, "/proc/self/fd"],
    ...streams.map((name, fd): Entry => [`devices/${name}`, LINK | 0o777, `/proc/self/fd/${fd}`]),
    ["devices/net/tun", DEVICE | 0o666, "", [10, 200]],
    ["devices/loop-control", DEVICE | 0o660, "", [10, 237]],
    ...(await Promise.all(modules)),
  ]);
}

/** It prints `word` on the console, and powers off. */
export async function trialInitramfs(busybox: string, word: string): Promise<Buffer> {
  return archive([
    ["busybox", FILE | 0o755, await readFile(busybox)],
    ["init", FILE | 0o755, `#!/busybox sh\necho ${word}\n/busybox poweroff -n -f\n`],
  ]);
}
