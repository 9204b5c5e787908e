import { messageOf } from "../../../lib/system-errors.ts";
import { CLEAN_ENVIRONMENT, runContained } from "../contained.ts";
import { badImage } from "./errors.ts";
import { TAG } from "./layout.ts";

/** Enough to give files any owner, mode and type, and too little to leave a chroot or make a mount writable. */
const CAPABILITIES = ["chown", "dac_override", "fowner", "fsetid", "setfcap", "mknod"];

/** $1 is the layout and $2 the root. Only the root is writable, and no device in it can be opened. */
const JAIL = `
jail=/mnt
exec 3<"$1" 4<"$2"
mount -t tmpfs -o mode=0755 tmpfs $jail
cd $jail
mkdir usr layout image
for directory in bin sbin lib lib64; do
  if [ -L /$directory ]; then cp -P /$directory .; elif [ -d /$directory ]; then mkdir $directory && mount -o bind,ro /$directory $directory; fi
done
mount -o bind,ro /usr usr
mount --no-canonicalize -o bind,ro,nodev /proc/self/fd/3 $jail/layout
mount --no-canonicalize -o bind,nodev,nosuid,noexec /proc/self/fd/4 $jail/image
exec 3<&- 4<&-
mount -o remount,ro $jail
shift 2
exec chroot $jail setpriv --no-new-privs --bounding-set=-all,+${CAPABILITIES.join(",+")} "$@"
`;

/** Applies a layout's layers to an empty directory. */
export async function unpackLayers(job: { layout: string; root: string; signal?: AbortSignal | undefined }) {
  const umoci = ["umoci", "--log=error", "raw", "unpack", "--image", `/layout:${TAG}`, "/image"];
  try {
    await runContained(
      "umoci",
      ["unshare", "--net", "--ipc", "sh", "-ec", JAIL, "sh", job.layout, job.root, ...umoci],
      {
        env: CLEAN_ENVIRONMENT,
        signal: job.signal,
        errorIn: (line) => line.replace(/^\W+/, "").replaceAll(" /image/", " /"),
      },
    );
  } catch (error) {
    job.signal?.throwIfAborted();
    throw badImage(messageOf(error).replace(/\s*\n\s*/g, ": "));
  }
}
