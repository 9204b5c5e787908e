// Images made by hand, around the base image's static busybox.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { ARCHITECTURE } from "../../src/host/images/foreign/errors.ts";
import { BASE_IMAGE, openImages } from "../../src/host/images/store.ts";
import type { TestServer } from "../harness/index.ts";

const TYPES = { file: "0", hardlink: "1", symlink: "2", character: "3", block: "4", directory: "5" };

export interface Entry {
  name: string;
  type?: keyof typeof TYPES;
  data?: string | Buffer;
  to?: string;
  mode?: number;
  uid?: number;
}

/** It writes whatever it is told to, which no tar program would. */
export function tar(entries: Entry[]): Buffer {
  const blocks = entries.flatMap(({ name, type = "file", data = "", to = "", mode = 0o755, uid = 0 }) => {
    const [header, body] = [Buffer.alloc(512), Buffer.from(data)];
    const number = (value: number, at: number, width: number) =>
      header.write(value.toString(8).padStart(width, "0"), at);
    header.write(name);
    number(mode, 100, 7);
    number(uid, 108, 7);
    number(0, 116, 7);
    number(body.length, 124, 11);
    number(1_700_000_000, 136, 11);
    header.write(`${" ".repeat(8)}${TYPES[type]}${to}`, 148);
    header.write("ustar\u000000", 257);
    // A device number that the kernel gives to no driver.
    number(60, 329, 7);
    number(0, 337, 7);
    number(
      header.reduce((sum, byte) => sum + byte, 0),
      148,
      6,
    );
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

/** No systemd, bash, glibc, /etc, /root or /tmp. */
export async function busyboxOf(server: TestServer): Promise<Entry[]> {
  const images = openImages(server.home.pool);
  const base = images.rootOf((await images.find(BASE_IMAGE))!.digest);
  return [
    { name: "bin/", type: "directory" },
    { name: "bin/busybox", data: readFileSync(`${base}/usr/bin/busybox`) },
    ...["sh", "cat", "ls", "wget"].map((name): Entry => ({ name: `bin/${name}`, type: "hardlink", to: "bin/busybox" })),
  ];
}

const digestOf = (data: string | Buffer) => `sha256:${hash("sha256", data)}`;

export interface Spec {
  layers: Entry[][];
  config?: object;
  architecture?: string;
}

function partsOf({ layers, config = {}, architecture = ARCHITECTURE }: Spec) {
  const tars = layers.map(tar);
  const rootfs = { type: "layers", diff_ids: tars.map(digestOf) };
  return { tars, config: JSON.stringify({ os: "linux", architecture, config, rootfs }) };
}

/** As `docker save` writes them. */
export function dockerArchive(images: Record<string, Spec>): Buffer {
  const files = new Map<string, string | Buffer>();
  const put = (data: string | Buffer, suffix: string) => {
    const name = hash("sha256", data) + suffix;
    files.set(name, data);
    return name;
  };
  const manifest = Object.entries(images).map(([tag, spec]) => {
    const { tars, config } = partsOf(spec);
    return { RepoTags: [tag], Config: put(config, ".json"), Layers: tars.map((layer) => put(layer, ".tar")) };
  });
  files.set("manifest.json", JSON.stringify(manifest));
  return tar([...files].map(([name, data]) => ({ name, data })));
}

/** Its layers are compressed with gzip and zstd in turn. */
export function ociArchive(spec: Spec): Buffer {
  const entries: Entry[] = [{ name: "oci-layout", data: '{"imageLayoutVersion":"1.0.0"}' }];
  const put = (type: string, data: string | Buffer) => {
    entries.push({ name: `blobs/sha256/${hash("sha256", data)}`, data });
    return { mediaType: `application/vnd.oci.image.${type}`, digest: digestOf(data), size: Buffer.byteLength(data) };
  };
  const { tars, config } = partsOf(spec);
  const layers = tars.map((layer, index) =>
    index % 2 ? put("layer.v1.tar+zstd", zstdCompressSync(layer)) : put("layer.v1.tar+gzip", gzipSync(layer)),
  );
  const manifest = put(
    "manifest.v1+json",
    JSON.stringify({ schemaVersion: 2, config: put("config.v1+json", config), layers }),
  );
  return tar([...entries, { name: "index.json", data: JSON.stringify({ schemaVersion: 2, manifests: [manifest] }) }]);
}
