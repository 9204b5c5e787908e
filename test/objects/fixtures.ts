import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { GetObjectCommand, ListObjectsV2Command, PutObjectCommand } from "@aws-sdk/client-s3";
import type { Machine } from "@berth/sdk";
import { openImages } from "../../src/host/images/store.ts";
import { run } from "../../src/lib/programs.ts";
import type { TestServer } from "../harness/index.ts";
import type { TestS3 } from "../harness/s3.ts";
import { fillSmallImage } from "../operations/small-home.ts";

/** The wire to the store, on which bytes are counted, and which can be cut. */
export async function startWire(s3: TestS3) {
  const sockets = new Set<Socket>();
  let [sent, cutAt] = [0, Number.POSITIVE_INFINITY];
  const server = createServer((near) => {
    if (sent >= cutAt) return void near.resetAndDestroy();
    const far = connect(Number(new URL(s3.endpoint).port), "127.0.0.1");
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on("error", () => undefined).on("close", () => [sockets.delete(socket), near.destroy(), far.destroy()]);
    }
    near.pipe(far).pipe(near);
    near.on("data", (bytes) => {
      sent += bytes.length;
      if (sent >= cutAt) for (const socket of sockets) socket.destroy();
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The bytes that went to the store during `work`, headers and all. */
    async count(work: () => Promise<unknown>): Promise<number> {
      const before = sent;
      await work();
      return sent - before;
    },
    cutAfter(bytes: number): void {
      cutAt = sent + bytes;
    },
    mend(): void {
      cutAt = Number.POSITIVE_INFINITY;
    },
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Largest first. */
export async function objectsUnder(s3: TestS3, Prefix: string): Promise<{ key: string; size: number }[]> {
  const { Contents = [] } = await s3.client.send(new ListObjectsV2Command({ Bucket: s3.bucket, Prefix }));
  const objects = Contents.map(({ Key = "", Size = 0 }) => ({ key: Key, size: Size }));
  return objects.filter(({ key }) => !key.endsWith("/")).sort((a, b) => b.size - a.size);
}

/** Flips one bit of an object, and returns a function that puts it right. */
export async function spoil(s3: TestS3, Key: string): Promise<() => Promise<unknown>> {
  const put = (Body: Uint8Array) => s3.client.send(new PutObjectCommand({ Bucket: s3.bucket, Key, Body }));
  const { Body } = await s3.client.send(new GetObjectCommand({ Bucket: s3.bucket, Key }));
  const sound = (await Body?.transformToByteArray()) ?? new Uint8Array();
  await put(sound.map((byte, at) => (at === sound.length >> 1 ? byte ^ 1 : byte)));
  return () => put(sound);
}

const DESCRIBE = `
import hashlib, os, stat, sys
os.chdir(sys.argv[1])
for top in [b"upper", b"docker", b"containerd", b"live", b"vm"]:
    for parent, directories, files in sorted(os.walk(top)):
        for path in sorted(os.path.join(parent, name) for name in directories + files):
            s = os.lstat(path)
            own = [n for n in os.listxattr(path, follow_symlinks=False) if not n.endswith((".origin", ".impure"))]
            facts = [oct(s.st_mode), s.st_uid % 2**20, s.st_gid % 2**20, s.st_mtime_ns, s.st_rdev]
            facts += sorted((n, os.getxattr(path, n, follow_symlinks=False)) for n in own)
            if stat.S_ISLNK(s.st_mode): facts.append(os.readlink(path))
            if stat.S_ISREG(s.st_mode):
                with open(path, "rb") as file:
                    facts += [s.st_nlink, s.st_size, hashlib.file_digest(file, "sha1").hexdigest()]
                    facts.append(s.st_size > 0 and os.lseek(file.fileno(), 0, os.SEEK_HOLE) < s.st_size)
            print(path, *facts)
`;

/** A line for each entry of a disk in the pool, by a reader that shares no code with Berth. */
export async function describeDisk(path: string): Promise<string[]> {
  return (await run("python3", ["-c", DESCRIBE, path])).trimEnd().split("\n");
}

export async function smallMachine(server: TestServer, options: object = {}, berth = server.berth): Promise<Machine> {
  const images = openImages(server.home.pool);
  if (!(await images.find("small"))) await images.add({ name: "small", fill: fillSmallImage });
  return berth.machines.create({ image: "small", ...options });
}

export const inPool = (server: TestServer, area: string) => readdir(join(server.home.pool, area));
export const diskIn = async (server: TestServer) => join(server.home.pool, "disks", ...(await inPool(server, "disks")));
