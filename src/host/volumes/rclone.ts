// How rclone is run: with one key, in a file that only it can read, and with no means of mounting anything itself.
import { open } from "node:fs/promises";
import { BerthError } from "../../contract/errors.ts";
import { run } from "../../lib/programs.ts";
import { messageOf } from "../../lib/system-errors.ts";
import type { BucketKey } from "../interface/volumes.ts";
import { mount } from "../linux/mounts.ts";
import type { HelperJob } from "./helper-spec.ts";
import { findProgram, type Helper, type Helpers } from "./helpers.ts";

const DEADLINE_MS = 120_000;

// rclone asks `fusermount` for a descriptor of /dev/fuse. This one sends it the one that the host has mounted already.
// Perl is on every Debian and Ubuntu host, and a shell cannot call sendmsg.
const FUSERMOUNT = `#!/usr/bin/perl
exit 0 if grep { $_ eq "-u" } @ARGV;
my $byte = "\\0";
my $vector = pack "P Q", $byte, 1;
my $rights = pack "Q i i i x4", 20, 1, 1, 4;
my $message = pack "x16 P Q P Q x8", $vector, 1, $rights, length $rights;
exit(syscall(${process.arch === "arm64" ? 211 : 46}, 0 + $ENV{_FUSE_COMMFD}, $message, 0) != 1);
`;

// Given as flags or variables, these would be hashed into the name of the cache, and a new key would orphan unsent writes.
function configOf(key: BucketKey): string {
  const settings = {
    type: "s3",
    provider: "Other",
    env_auth: false,
    endpoint: key.endpoint,
    region: key.region,
    access_key_id: key.accessKeyId,
    secret_access_key: key.secretAccessKey,
    session_token: key.sessionToken ?? "",
    force_path_style: true,
    no_check_bucket: true,
  };
  return ["[bucket]", ...Object.entries(settings).map(([name, value]) => `${name} = ${value}`), ""].join("\n");
}

async function jobFor(key: BucketKey, args: string[]): Promise<Required<HelperJob>> {
  const common = ["--config=/etc/rclone.conf", "--log-level=ERROR", "--log-format=", "--retries=1"];
  const patience = ["--low-level-retries=2", "--contimeout=10s", "--timeout=30s"];
  return {
    argv: ["/own/rclone", ...args, ...common, ...patience],
    env: { AWS_EC2_METADATA_DISABLED: "true" },
    files: { "/etc/rclone.conf": configOf(key), "/own/fusermount": FUSERMOUNT, "/own/fusermount3": FUSERMOUNT },
    binds: [{ source: await findProgram("rclone", "a bucket"), destination: "/own/rclone", readOnly: true }],
  };
}

export async function checkBucket(helpers: Helpers, location: string, key: BucketKey): Promise<void> {
  // Under a name that nobody uses, so that the answer is short.
  const job = await jobFor(key, ["lsf", `bucket:${location}/.berth-probe/`]);
  await helpers.run(job, key.policy, AbortSignal.timeout(DEADLINE_MS)).catch((cause: unknown) => {
    if (cause instanceof BerthError) throw cause;
    throw new BerthError("conflict", `cannot list s3://${location} at ${key.endpoint}: ${messageOf(cause)}`, {
      hint: "check the bucket's name, the secret's host and key, and ?region= and ?scheme= in the mount",
      field: "mounts",
      cause,
    });
  });
}

export interface BucketView {
  location: string;
  /** The host id that owns every file. */
  owner: number;
  /** Where rclone keeps files' content, and what it knows of each. */
  data: string;
  notes: string;
  /** Bytes. Files that are open or unsent are never dropped, so rclone aims well below this. */
  limit: number;
}

/** Resolves once the bucket is at the helper's mount point. If this fails, the caller ends the helper. */
export async function mountBucket(helper: Helper, view: BucketView, key: BucketKey): Promise<void> {
  const job = await jobFor(key, [
    "mount",
    `bucket:${view.location}/`,
    "/tmp",
    "--allow-non-empty",
    `--uid=${view.owner}`,
    `--gid=${view.owner}`,
    "--umask=0",
    "--dir-cache-time=5s",
    "--buffer-size=4M",
    "--cache-dir=/cache",
    "--vfs-cache-mode=full",
    "--vfs-write-back=1s",
    "--vfs-cache-poll-interval=2s",
    `--vfs-cache-max-size=${Math.floor(view.limit / 2)}B`,
    "--use-server-modtime",
  ]);
  job.binds.push(
    { source: view.data, destination: "/cache/vfs", readOnly: false },
    { source: view.notes, destination: "/cache/vfsMeta", readOnly: false },
  );
  await helper.prepare();
  {
    // Closed here, so that rclone's death fails the file system's calls and does not hang them.
    await using device = await open("/dev/fuse", "r+");
    const data = `fd=${device.fd},rootmode=40000,user_id=0,group_id=0,allow_other`;
    await mount({ type: "fuse.rclone", source: "bucket", target: helper.mountPoint, data });
    await helper.start(job, key.policy, device.fd);
  }
  // By a process, which can be given up on.
  await run("stat", [helper.mountPoint], { signal: AbortSignal.timeout(DEADLINE_MS) }).catch(async (cause: unknown) => {
    throw new Error(`rclone did not mount s3://${view.location}: ${await helper.said()}`, { cause });
  });
}
