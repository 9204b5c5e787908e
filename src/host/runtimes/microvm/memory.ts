// Copies a paused guest's memory to a file, from QEMU's address space. QEMU's own migration would read and write every
// page; the kernel knows which ones were ever written, so a copy of a copy costs only what it has changed.
import { type FileHandle, open } from "node:fs/promises";
import { KiB, MiB } from "../../../contract/units.ts";

const PAGE = 4 * KiB;
/** Written whole or not at all, so that the file is not in countless pieces. */
const GRAIN = 64 * KiB;
const STRETCH = 8 * MiB;
const ZEROS = Buffer.alloc(GRAIN);
/** Bits of the last byte of an entry in /proc/PID/pagemap. */
const [PRESENT, SWAPPED, OF_FILE] = [0x80, 0x40, 0x20];

/** Whether any of these pages is the process's own, and not untouched or still the mapped file's. */
function anyWritten(entries: Buffer): boolean {
  for (let at = 7; at < entries.length; at += 8) {
    const bits = entries.readUInt8(at);
    if (bits & SWAPPED || (bits & (PRESENT | OF_FILE)) === PRESENT) return true;
  }
  return false;
}

/** The ranges of a stretch whose grains pass `test`, with neighbours joined. */
function ranges(from: number, to: number, test: (at: number) => boolean): [start: number, end: number][] {
  const found: [number, number][] = [];
  for (let at = from; at < to; at += GRAIN) {
    if (!test(at)) continue;
    const last = found.at(-1);
    if (last?.[1] === at) last[1] += GRAIN;
    else found.push([at, at + GRAIN]);
  }
  return found;
}

/** `target` holds what the memory started as: zeros if it is `blank`, or else a copy of the file that QEMU mapped. */
export async function copyWrittenMemory(job: {
  pid: number;
  address: number;
  bytes: number;
  target: FileHandle;
  blank: boolean;
}): Promise<void> {
  const { address, bytes, target } = job;
  await using pagemap = await open(`/proc/${job.pid}/pagemap`);
  await using memory = await open(`/proc/${job.pid}/mem`);
  const [entries, data] = [Buffer.alloc((STRETCH / PAGE) * 8), Buffer.allocUnsafe(STRETCH)];
  const whole = (done: number, wanted: number): void => {
    if (done !== wanted) throw new Error("the guest's memory could not be copied whole");
  };

  for (let base = 0; base < bytes; base += STRETCH) {
    const length = Math.min(STRETCH, bytes - base);
    const count = (length / PAGE) * 8;
    whole((await pagemap.read(entries, 0, count, ((address + base) / PAGE) * 8)).bytesRead, count);
    const written = (at: number) => anyWritten(entries.subarray((at / PAGE) * 8, ((at + GRAIN) / PAGE) * 8));
    for (const [from, to] of ranges(0, length, written)) {
      whole((await memory.read(data, from, to - from, address + base + from)).bytesRead, to - from);
      for (const [start, end] of ranges(from, to, (at) => !job.blank || !ZEROS.equals(data.subarray(at, at + GRAIN)))) {
        // A short write is followed by one that says why.
        for (let at = start; at < end; ) at += (await target.write(data, at, end - at, base + at)).bytesWritten;
      }
    }
  }
}
