// A guest at one instant: its memory as a plain file that copies can map, and QEMU's record of its devices.
import { randomBytes } from "node:crypto";
import { chmod, constants, copyFile, type FileHandle, open, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { MiB } from "../../../contract/units.ts";
import { OUTBOX, qemuPid } from "./jail.ts";
import { copyWrittenMemory } from "./memory.ts";
import { tellQemu } from "./monitor.ts";
import { openDiskFile } from "./own-disk.ts";
import { fdOf } from "./qemu.ts";
import { openShared } from "./shared-files.ts";
import { Hardware, type VmRecord } from "./vm-record.ts";

const Manifest = z.object({ version: z.literal(1), id: z.string().regex(/^\w+$/), hardware: Hardware });
const ATTEMPTS = 5;
const MAX_DEVICE_BYTES = 16 * MiB;

const clone = (from: FileHandle, to: string): Promise<void> =>
  copyFile(`/proc/self/fd/${from.fd}`, to, constants.COPYFILE_FICLONE_FORCE);

async function readDevices(directory: string, pid: number): Promise<Buffer> {
  const filename = `${OUTBOX}/devices`;
  // Despite its name, it needs no Xen. It is QEMU's one way to save all but the memory.
  await tellQemu(directory, "xen-save-devices-state", { filename, live: false });
  await using file = await openDiskFile(`/proc/${pid}/root${filename}`, constants.O_RDONLY);
  if ((await file.stat()).size > MAX_DEVICE_BYTES) throw new Error("the state of QEMU's devices is too large");
  return await file.readFile();
}

/** The board's own devices come first, and among them is a clock that runs on. */
const fromSerialPortOn = (devices: Buffer): Buffer => devices.subarray(Math.max(0, devices.indexOf("virtio-console")));

/** In QEMU's address space. */
export async function ramAddress(directory: string): Promise<number> {
  // Past the legacy ranges, which are not all RAM.
  const said = await tellQemu(directory, "human-monitor-command", { "command-line": `gpa2hva ${MiB}` });
  const address = Number(/\(ram\) is (0x[0-9a-f]+)/.exec(String(said))?.[1]) - MiB;
  if (!Number.isSafeInteger(address)) throw new Error("QEMU does not say where the guest's memory is");
  return address;
}

async function saveMemory(directory: string, pid: number, { hardware, memoryBase }: VmRecord, path: string) {
  if (memoryBase) {
    await using base = await open(`/proc/${pid}/fd/${fdOf("memory")}`, constants.O_RDONLY | constants.O_NONBLOCK);
    if ((await inodeOf(base)) !== memoryBase.inode)
      throw new Error("QEMU no longer holds the memory that it was given");
    await clone(base, path);
  }
  await using target = await open(path, memoryBase ? "r+" : "w", 0o600);
  await target.truncate(hardware.ram);
  const address = await ramAddress(directory);
  await copyWrittenMemory({ pid, address, bytes: hardware.ram, target, blank: !memoryBase });
}

export async function inodeOf(file: FileHandle): Promise<string> {
  const { dev, ino } = await file.stat({ bigint: true });
  return `${dev}:${ino}`;
}

/** The guest must be paused. */
export async function saveState(directory: string, record: VmRecord, into: string): Promise<void> {
  const pid = await qemuPid(directory);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const devices = await readDevices(directory, pid);
    await saveMemory(directory, pid, record, join(into, "memory"));
    // A serial port delivers even to a paused guest, and then the memory would not fit the devices.
    if (!fromSerialPortOn(devices).equals(fromSerialPortOn(await readDevices(directory, pid)))) continue;
    await writeFile(join(into, "devices"), devices);
    const manifest = { version: 1, id: randomBytes(12).toString("hex"), hardware: record.hardware };
    return await writeFile(join(into, "vm.json"), JSON.stringify(manifest));
  }
  throw new Error("the paused guest's devices kept changing");
}

export interface SavedState extends AsyncDisposable {
  id: string;
  hardware: Hardware;
  memory: FileHandle;
  devices: FileHandle;
}

/** `wanted` is what a cold boot would have. */
export async function openSavedState(poolRoot: string, saved: string, wanted: Hardware): Promise<SavedState> {
  const { id, hardware } = Manifest.parse(JSON.parse(await readFile(join(saved, "vm.json"), "utf8")));
  if (hardware.accelerator !== wanted.accelerator) throw new Error(`it was saved under ${hardware.accelerator}`);
  if (hardware.ram !== wanted.ram) throw new Error("it was saved with another size of memory");
  if (hardware.disks.join() !== wanted.disks.join())
    throw new Error("the disks of its kernel, image and tools have been made anew since it was saved");

  await using held = new AsyncDisposableStack();
  const devices = held.use(await open(join(saved, "devices")));
  // The page cache is by file, so all copies must map the same one. QEMU opens it for writing though it never writes,
  // so it is not the snapshot's own.
  const memory = held.use(
    await openShared(poolRoot, `memory-${id}`, async (file) => {
      await using original = await open(join(saved, "memory"));
      await clone(original, file);
      await chmod(file, 0o666);
    }),
  );
  const files = held.move();
  return { id, hardware, memory, devices, [Symbol.asyncDispose]: () => files.disposeAsync() };
}
