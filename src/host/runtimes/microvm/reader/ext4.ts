// Reads the ext4 that ../format.ts makes, after a guest has had it. Any byte may be hostile: a wrong offset is a
// RangeError, and there is a bound on how much is read in all.
import { readSync } from "node:fs";
import { BLOCK } from "../format.ts";
import { committedBlocks } from "./journal.ts";

const INODE_BYTES = 256;
const DESCRIPTOR_BYTES = 64;
/** filetype, meta_bg, extent, 64bit and flex_bg, which every such disk has. */
const FEATURES = 0x2d2;
const NEEDS_RECOVERY = 0x4;
const HAS_EXTENTS = 0x80000;
const [JOURNAL, ROOT] = [8, 2];

export interface Inode {
  number: number;
  /** With its type. */
  mode: number;
  uid: number;
  gid: number;
  size: number;
  links: number;
  mtime: [seconds: number, nanoseconds: number];
  bytes: Buffer;
}

/** `count` blocks of a file, from its block `first`, are on the disk from block `at`. */
export interface Extent {
  first: number;
  count: number;
  at: number;
}

export interface Ext4 {
  root(): Inode;
  inode(number: number): Inode;
  block(number: number): Buffer;
  /** A file's data, past the journal, which holds none. */
  data(offset: number, length: number): Buffer;
  /** In order, without those that were set aside and never written. */
  extents(inode: Inode): Generator<Extent>;
  /** Names are Latin-1: a character is a byte. */
  entries(directory: Inode): Generator<{ name: string; number: number }>;
  linkTarget(link: Inode): string;
}

const wide = (low: number, high: number): number => low + high * 2 ** 32;

export function openExt4(fd: number, mostBytes: number): Ext4 {
  let left = mostBytes;
  function data(offset: number, length: number): Buffer {
    left -= length;
    if (left < 0) throw new RangeError("it refers to more than it holds");
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(fd, bytes, 0, length, offset) !== length) throw new RangeError("it refers past its end");
    return bytes;
  }

  const header = data(1024, 1024);
  const features = header.readUInt32LE(0x60);
  const shape = [header.readUInt16LE(0x38), 1024 << header.readUInt32LE(0x18), header.readUInt16LE(0x58)];
  const layout = [features & ~NEEDS_RECOVERY, header.readUInt16LE(0xfe), header.readUInt32LE(0x104)];
  if ([...shape, ...layout].join() !== [0xef53, BLOCK, INODE_BYTES, FEATURES, DESCRIPTOR_BYTES, 0].join())
    throw new RangeError("it is not the kind of file system that Berth made");
  const [blocksPerGroup, inodesPerGroup] = [header.readUInt32LE(0x20), header.readUInt32LE(0x28)];

  let newer = new Map<number, () => Buffer>();
  const block = (number: number): Buffer => newer.get(number)?.() ?? data(number * BLOCK, BLOCK);
  const part = (number: number, offset: number, length: number): Buffer =>
    newer
      .get(number)?.()
      .subarray(offset, offset + length) ?? data(number * BLOCK + offset, length);

  function inode(number: number): Inode {
    const [group, index] = [Math.floor((number - 1) / inodesPerGroup), (number - 1) % inodesPerGroup];
    // With meta_bg, a block of descriptors opens the first of the groups that it describes.
    const inBlock = group % (BLOCK / DESCRIPTOR_BYTES);
    const descriptor = part((group - inBlock) * blocksPerGroup || 1, inBlock * DESCRIPTOR_BYTES, DESCRIPTOR_BYTES);
    const table = wide(descriptor.readUInt32LE(0x8), descriptor.readUInt32LE(0x28));
    const offset = index * INODE_BYTES;
    const bytes = part(table + Math.floor(offset / BLOCK), offset % BLOCK, INODE_BYTES);
    const finer = bytes.readUInt16LE(0x80) >= 12 ? bytes.readUInt32LE(0x88) : 0;
    return {
      number,
      mode: bytes.readUInt16LE(0),
      uid: bytes.readUInt16LE(0x2) + bytes.readUInt16LE(0x78) * 2 ** 16,
      gid: bytes.readUInt16LE(0x18) + bytes.readUInt16LE(0x7a) * 2 ** 16,
      size: wide(bytes.readUInt32LE(0x4), bytes.readUInt32LE(0x6c)),
      links: bytes.readUInt16LE(0x1a),
      mtime: [wide(bytes.readInt32LE(0x10), finer & 3), (finer >>> 2) % 1e9],
      bytes,
    };
  }

  function* leaves(node: Buffer, above: number): Generator<Extent> {
    const depth = node.readUInt16LE(6);
    if (node.readUInt16LE(0) !== 0xf30a || depth >= above) throw new RangeError("a file's map is damaged");
    for (let index = 1; index <= node.readUInt16LE(2); index++) {
      const item = node.subarray(index * 12);
      if (depth > 0) yield* leaves(block(wide(item.readUInt32LE(4), item.readUInt16LE(8))), depth);
      else if (item.readUInt16LE(4) <= 32_768)
        yield {
          first: item.readUInt32LE(0),
          count: item.readUInt16LE(4),
          at: wide(item.readUInt32LE(8), item.readUInt16LE(6)),
        };
    }
  }

  function extents({ bytes }: Inode): Generator<Extent> {
    if (!(bytes.readUInt32LE(0x20) & HAS_EXTENTS)) throw new RangeError("a file has no extents");
    return leaves(bytes.subarray(0x28, 0x64), 6);
  }

  // A guest that lost its power left its latest changes in the journal.
  if (features & NEEDS_RECOVERY) {
    const map = [...extents(inode(JOURNAL))];
    newer = committedBlocks((number) => {
      const extent = map.find(({ first, count }) => number >= first && number < first + count);
      if (!extent) throw new RangeError("its journal has a hole");
      return data((extent.at + number - extent.first) * BLOCK, BLOCK);
    });
  }

  return {
    root: () => inode(ROOT),
    inode,
    block,
    data,
    extents,
    // An index looks like empty entries, and so does a block's checksum.
    *entries(directory) {
      for (const { count, at } of extents(directory)) {
        for (let index = 0; index < count; index++) {
          for (let rest = block(at + index); rest.length > 0; rest = rest.subarray(rest.readUInt16LE(4))) {
            if (rest.readUInt16LE(4) < 12) throw new RangeError("a directory is damaged");
            const [number, name] = [rest.readUInt32LE(0), rest.toString("latin1", 8, 8 + rest.readUInt8(6))];
            if (number !== 0 && name !== "." && name !== "..") yield { name, number };
          }
        }
      }
    },
    linkTarget(link) {
      if (link.size < 60) return link.bytes.toString("latin1", 0x28, 0x28 + link.size);
      const [extent] = extents(link);
      return extent ? block(extent.at).toString("latin1", 0, Math.min(link.size, BLOCK)) : "";
    },
  };
}
