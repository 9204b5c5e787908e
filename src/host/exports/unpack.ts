// Builds trees from records that may be hostile. Every entry is made new, by one name, in a directory that was itself
// just made and is held open. Nothing that exists is opened or replaced, so no link in the archive is ever followed.
import * as fs from "node:fs";
import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import { isErrno } from "../../lib/system-errors.ts";
import { makeSpecialFile, setAttribute, setTimespecs } from "../diff/walker/alter.ts";
import { fromUnicode, hold, holdDirectory, MAX_DEPTH, quoted, raw } from "../diff/walker/files.ts";
import type { UnpackJob } from "../diff/walker/jobs.ts";
import type { Input } from "../diff/walker/pipes.ts";
import { VM_DISK } from "../storage/disk-layout.ts";
import { markInPlaceSync } from "../storage/in-place.ts";
import { cloneRelative, holdRelatives, punchHole, writeAt, writeDifferences } from "./likeness.ts";
import {
  costOfRecord,
  costOfRun,
  deviceAt,
  type InodeRecord,
  invalidArchive,
  MAX_RECORD_BYTES,
  mayCarry,
  optionalRootsOf,
  parseJson,
  type Root,
  rootsOf,
  TreeRecord,
} from "./records.ts";

const { O_RDWR, O_CREAT, O_EXCL, S_IFIFO, S_IFSOCK, S_IFCHR } = fs.constants;
const NODE_TYPES = { fifo: S_IFIFO, socket: S_IFSOCK, whiteout: S_IFCHR, device: S_IFCHR };
/** How the kernel refuses what a record asks for. */
const REFUSALS = [
  "EEXIST",
  "EINVAL",
  "EPERM",
  "EACCES",
  "EMLINK",
  "E2BIG",
  "ERANGE",
  "EFBIG",
  "ENOTSUP",
  "ENAMETOOLONG",
  "EOVERFLOW",
];

/** In this order: a change of owner clears setuid bits and capabilities. */
function applyMetadata(at: string, record: InodeRecord, layer: Root["layer"]): void {
  fs.lchownSync(raw(at), record.uid, record.gid);
  if (record.type !== "symlink") fs.chmodSync(raw(at), record.mode);
  for (const [name, encoded] of record.attributes) {
    const value = Buffer.from(encoded, "base64");
    if (!mayCarry(name, value, { layer, directory: record.type === "directory" })) {
      throw invalidArchive(
        `${quoted(record.name)} has the attribute ${quoted(name)}, which is not allowed with that value`,
      );
    }
    setAttribute(at, name, value);
  }
  setTimespecs(at, record.mtime, record.mtime);
}

export function unpackTrees(job: UnpackJob, input: Input): void {
  let left = job.maxBytes;
  let latest = "";
  /** The length of each file that has hard links. Each is also linked into `shelf`, under its number, until the end. */
  const linked: number[] = [];
  const shelf = fromUnicode(fs.mkdtempSync(`${job.directory}/.links-`));
  // An image's digest reads holes, and each name of a file, so there they count too.
  const chargeLength = (size: number): void => charge(job.kind === "image" ? size : 0);

  function charge(bytes: number): void {
    left -= bytes;
    if (left < 0)
      throw invalidArchive(`its ${job.kind} unpacks to more than the ${formatSize(job.maxBytes)} that it may take`);
  }

  function take(most: number): Buffer {
    const piece = input.read(most);
    if (piece.length === 0) throw invalidArchive(`its ${job.kind} ends too early`);
    return piece;
  }

  function exactly(length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    for (let done = 0; done < length; ) done += take(length - done).copy(bytes, done);
    return bytes;
  }

  function nextRecord(): TreeRecord {
    const length = exactly(4).readUInt32BE();
    if (length > MAX_RECORD_BYTES) throw invalidArchive(`the entry after ${quoted(latest)} is too long`);
    charge(costOfRecord(length));
    const { data, error } = TreeRecord.safeParse(parseJson(exactly(length)));
    if (!data) {
      const field = quoted(String(error.issues[0]?.path[0] ?? "form"));
      throw invalidArchive(`the entry after ${quoted(latest)} has a ${field} that is not allowed`);
    }
    if ("name" in data) latest = data.name;
    return data;
  }

  function writeFile(at: string, place: string, record: Extract<TreeRecord, { type: "file" }>, like: string[]): void {
    const { size } = record;
    chargeLength(size);
    using file = hold(at, O_RDWR | O_CREAT | O_EXCL);
    if (place === VM_DISK) markInPlaceSync(file.fd);
    const isClone = cloneRelative(file.fd, like, record);
    if (isClone) fs.ftruncateSync(file.fd, size);
    let position = 0;
    for (;;) {
      const header = exactly(16);
      const start = Number(header.readBigUInt64BE(0));
      const end = start + Number(header.readBigUInt64BE(8));
      if (end === start) break;
      if (start < position || end > size) throw invalidArchive(`the data of ${quoted(latest)} is out of order`);
      if (job.kind === "disk") charge(costOfRun({ start, end }, size));
      if (isClone) punchHole(file.fd, position, start);
      for (position = start; position < end; ) {
        const piece = take(end - position);
        (isClone ? writeDifferences : writeAt)(file.fd, piece, position);
        position += piece.length;
      }
    }
    if (isClone) punchHole(file.fd, position, size);
    else if (position < size) fs.ftruncateSync(file.fd, size);
  }

  function fill(path: string, place: string, layer: Root["layer"], depth: number, like: string[]): void {
    if (depth > MAX_DEPTH) throw invalidArchive(`its directories are nested more than ${MAX_DEPTH} deep`);
    using directory = holdDirectory(path);
    using held = new DisposableStack();
    const relatives = holdRelatives(held, like);
    for (let record = nextRecord(); record.type !== "end"; record = nextRecord()) {
      const at = `${directory.path}/${record.name}`;
      const namesakes = relatives.map((relative) => `${relative.path}/${record.name}`);
      if (record.type === "link") {
        const size = linked[record.to];
        if (size === undefined) throw invalidArchive(`${quoted(record.name)} is a hard link to nothing`);
        chargeLength(size);
        fs.linkSync(raw(`${shelf}/${record.to}`), raw(at));
        continue;
      }
      if (record.type === "directory") {
        fs.mkdirSync(raw(at), 0o700);
        // Its own metadata comes after, or its entries would inherit its ACL and change its time.
        fill(at, `${place}/${record.name}`, layer, depth + 1, namesakes);
      } else if (record.type === "file") writeFile(at, `${place}/${record.name}`, record, namesakes);
      else if (record.type === "symlink") fs.symlinkSync(raw(record.target), raw(at));
      else {
        const device = record.type === "device" ? deviceAt(`${place}/${record.name}`) : 0;
        if (device === undefined || (record.type === "whiteout" && layer === "image")) {
          throw invalidArchive(`its ${job.kind} holds the ${record.type} ${quoted(record.name)}`);
        }
        makeSpecialFile(at, NODE_TYPES[record.type] | 0o600, device);
      }
      applyMetadata(at, record, layer);
      if (record.linked) {
        fs.linkSync(raw(at), raw(`${shelf}/${linked.length}`));
        linked.push(record.type === "file" ? record.size : 0);
      }
    }
  }

  try {
    const optional = optionalRootsOf(job);
    let next: TreeRecord | undefined;
    const roots = [...optional, ...rootsOf(job)].flatMap(({ name, path, layer }, index) => {
      const record = next ?? nextRecord();
      next = record;
      if (record.type !== "directory" || record.name !== name) {
        if (index < optional.length) return [];
        throw invalidArchive(`it lacks the directory "${name}"`);
      }
      next = undefined;
      if (index < optional.length) fs.mkdirSync(path, 0o700);
      fill(fromUnicode(path), name, layer, 0, job.like?.map((disk) => fromUnicode(`${disk}/${name}`)) ?? []);
      return [{ path, layer, record }];
    });
    if (input.read(1).length > 0) throw invalidArchive(`its ${job.kind} goes on after its end`);
    for (const number of linked.keys()) fs.unlinkSync(raw(`${shelf}/${number}`));
    fs.rmdirSync(raw(shelf));
    for (const { path, layer, record } of roots) applyMetadata(fromUnicode(path), record, layer);
  } catch (error) {
    if (isErrno(error, "ENOSPC", "EDQUOT")) {
      throw new BerthError("disk_full", `cannot unpack ${quoted(latest)}: the host's storage pool is full`, {
        hint: "`berth df` shows where the space is",
      });
    }
    if (!isErrno(error, ...REFUSALS)) throw error;
    throw invalidArchive(`${quoted(latest)} cannot be made as described (${(error as NodeJS.ErrnoException).code})`);
  }
}
