import { chown, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ImageWork } from "../../interface/images.ts";
import { readHostTrust } from "../../network/host-trust.ts";
import { CLEAN_ENVIRONMENT, runContained } from "../contained.ts";
import { BLOBS } from "./layout.ts";

/** No account has this id, and no other process of Berth's. */
export const STRANGER = 65_533;
/** Where skopeo sees the stage, as the pool is closed to all but root. */
export const STAGE = "/mnt";
export const UNPACKED = `${STAGE}/tmp`;

/** $1 is the stage. The login comes on stdin, and never reaches a disk or an argument list. */
const UNPRIVILEGED = `
mount --bind "$1" ${STAGE} && shift
mount --bind ${STAGE}/tmp /var/tmp
mount -t tmpfs -o mode=0700,uid=${STRANGER} tmpfs /tmp
cat >/tmp/auth.json
exec setpriv --reuid ${STRANGER} --regid ${STRANGER} --clear-groups --no-new-privs "$@"
`;

export interface Copy extends ImageWork {
  stage: string;
  /** With its transport, such as docker://. */
  from: string;
  flags?: string[];
  /** A tar in the stage, to unpack into `UNPACKED` first. */
  unpack?: string | undefined;
  login?: { registry: string; username: string; password: string } | undefined;
}

/** Copies an image into the stage's `BLOBS`, with its layers verified and decompressed. */
export async function skopeoCopy({ stage, from, flags = [], unpack, login, signal, onProgress }: Copy): Promise<void> {
  for (const directory of [BLOBS, "tmp"]) {
    await mkdir(join(stage, directory));
    await chown(join(stage, directory), STRANGER, STRANGER);
  }
  await writeFile(join(stage, "trust.pem"), (await readHostTrust(process.env)).all.join("\n"));
  const copy = ["copy", "--authfile=/tmp/auth.json", "--format=oci", "--dest-decompress", "--remove-signatures"];
  const first = unpack ? ["sh", "-ec", `tar --extract --file="$0" -C ${UNPACKED}; exec "$@"`, unpack] : [];
  const argv = [...first, "skopeo", ...copy, ...flags, from, `dir:${STAGE}/${BLOBS}`];
  const offline = from.startsWith("docker://") ? [] : ["unshare", "--net"];
  const auths = login
    ? { [login.registry]: { auth: Buffer.from(`${login.username}:${login.password}`).toString("base64") } }
    : {};
  const layers = new Set<string>();
  await runContained("skopeo", [...offline, "sh", "-ec", UNPRIVILEGED, "sh", stage, ...argv], {
    env: { ...CLEAN_ENVIRONMENT, HOME: "/tmp", XDG_RUNTIME_DIR: "/tmp", SSL_CERT_FILE: `${STAGE}/trust.pem` },
    input: JSON.stringify({ auths }),
    signal,
    errorIn: (line) => /^tar: .*/.exec(line)?.[0] ?? /level=fatal msg="(.*)"/.exec(line)?.[1]?.replaceAll('\\"', '"'),
    onLine(line) {
      if (line.startsWith("Copying blob")) onProgress("fetching", `layer ${layers.add(line).size}`);
    },
  });
}
