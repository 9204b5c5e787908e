import { open } from "node:fs/promises";

const [PT_LOAD, PT_DYNAMIC] = [1, 2];
const [DT_NEEDED, DT_STRTAB] = [1, 5];

/**
 * The libraries that a 64-bit little-endian ELF file names. `ldd` would run the image's loader on the host, and
 * would look among the host's libraries.
 */
export async function neededLibraries(path: string): Promise<string[]> {
  await using file = await open(path);
  const read = async (position: number, length: number) =>
    (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
  const word = (bytes: Buffer, at: number) => Number(bytes.readBigUInt64LE(at));
  const rows = (bytes: Buffer, size: number) =>
    Array.from({ length: bytes.length / size }, (_, index) => bytes.subarray(index * size));

  const header = await read(0, 64);
  if (header.toString("latin1", 0, 6) !== "\x7fELF\x02\x01") throw new Error(`${path} is not a 64-bit program`);
  const rowBytes = header.readUInt16LE(54);
  const segments = rows(await read(word(header, 32), rowBytes * header.readUInt16LE(56)), rowBytes).map((row) => ({
    type: row.readUInt32LE(0),
    offset: word(row, 8),
    address: word(row, 16),
    size: word(row, 32),
  }));
  const dynamic = segments.find(({ type }) => type === PT_DYNAMIC);
  if (!dynamic) return [];

  const entries = rows(await read(dynamic.offset, dynamic.size), 16);
  const values = (tag: number) => entries.filter((row) => word(row, 0) === tag).map((row) => word(row, 8));
  const [names = 0] = values(DT_STRTAB);
  const holder = segments.find(
    ({ type, address, size }) => type === PT_LOAD && names >= address && names < address + size,
  );
  if (!holder) throw new Error(`${path} has no table of library names`);
  return await Promise.all(
    values(DT_NEEDED).map(async (at) => {
      const name = await read(names - holder.address + holder.offset + at, 256);
      return name.toString("latin1", 0, name.indexOf(0));
    }),
  );
}
