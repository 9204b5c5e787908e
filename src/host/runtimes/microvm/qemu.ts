// QEMU's command line. It is handed all that it may touch as open descriptors.
import { MiB } from "../../../contract/units.ts";
import { QEMU } from "./installation.ts";
import type { Hardware } from "./vm-record.ts";

/** The order in which QEMU inherits them, from descriptor 3. */
export const HANDED = [
  "kernel",
  "initramfs",
  "system",
  "image",
  "tools",
  "disk",
  "monitor",
  "agent",
  "steward",
] as const;
const HANDED_TO_RESTORE = [...HANDED, "memory", "devices"] as const;
export type Handed = (typeof HANDED_TO_RESTORE)[number];

export const fdOf = (name: Handed): number => 3 + HANDED_TO_RESTORE.indexOf(name);
const pathOf = (name: Handed): string => `/proc/self/fd/${fdOf(name)}`;

export const TAP = "tap0";
/** Fixed, so that what a live fork and its gateway know of each other stays true. */
const GUEST_MAC = "02:be:47:00:00:03";
/** For the code that the emulator has translated. */
export const TRANSLATION_CACHE = 256 * MiB;

const KERNEL_ARGUMENTS = "console=ttyS0 quiet loglevel=3 panic=-1 no_timer_check cryptomgr.notests".split(" ");
/** A sleep looks like a stall to the guest. */
const NO_WATCHDOGS = ["nowatchdog", "rcupdate.rcu_cpu_stall_suppress=1", "sysctl.kernel.hung_task_timeout_secs=0"];
/** QEMU 7.2 can leave rubbish in the flags after a cmpxchg16b, and an interrupt just then is a double fault. */
const NO_CMPXCHG16B = "clearcpuid=cx16";
/** With programs always at the same addresses, the emulator reuses its translations of them. */
const WHEN_EMULATED = ["mitigations=off", "init_on_alloc=0", "tsc=reliable", "norandmaps", NO_CMPXCHG16B];

/** A computer with a console and nothing else. */
export function bareMachine(
  { accelerator, board, processors, ram }: Omit<Hardware, "disks">,
  restore = false,
): string[] {
  const emulated = accelerator === "emulation";
  const memory = `id=ram,size=${ram},dump=off`;
  const boardOptions = "sata=off,smbus=off,smm=off,vmport=off,suppress-vmdesc=on,memory-backend=ram";
  return [
    [QEMU, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"],
    ["-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"],
    ["-machine", `${board},${boardOptions}`, "-smp", String(processors), "-m", `${ram}B`],
    // With a thread for each processor, a kernel that patched its own code has died on a breakpoint that it had removed.
    ["-accel", emulated ? `tcg,tb-size=${TRANSLATION_CACHE / MiB}${processors > 1 ? ",thread=single" : ""}` : "kvm"],
    // The oldest that Bun runs on: newer instructions are slower to emulate than to do without. RDRAND seeds the kernel,
    // which would otherwise spend seconds on gathering entropy.
    ["-cpu", emulated ? "Westmere,+rdrand" : "host,-vmx,-svm"],
    // Mapped privately, so copies of one saved guest share each page until they write to it.
    [
      "-object",
      restore ? `memory-backend-file,${memory},mem-path=${pathOf("memory")},share=off` : `memory-backend-ram,${memory}`,
    ],
    // Saved state has no option ROMs, and no preamble.
    ["-global", "apic-common.vapic=off", "-global", "migration.send-configuration=off"],
    ["-kernel", pathOf("kernel"), "-initrd", pathOf("initramfs"), "-serial", "stdio"],
    ["-append", [...KERNEL_ARGUMENTS, ...NO_WATCHDOGS, ...(emulated ? WHEN_EMULATED : [])].join(" ")],
  ].flat();
}

export function fullMachine(hardware: Hardware, restore: boolean): string[] {
  const drive = (name: Handed, options: string): string[] => [
    "-drive",
    `if=none,id=${name},format=raw,file.locking=off,${options}`,
    "-device",
    `virtio-blk-pci,drive=${name},num-queues=1`,
  ];
  const socket = (name: Handed): string[] => ["-chardev", `socket,id=${name},fd=${fdOf(name)},server=on,wait=off`];
  const port = (name: Handed, nr: number) => [...socket(name), "-device", `virtserialport,chardev=${name},nr=${nr}`];
  return [
    bareMachine(hardware, restore),
    ...(["system", "image", "tools"] as const).map((name) => drive(name, `file=${pathOf(name)},readonly=on`)),
    ["-add-fd", `fd=${fdOf("disk")},set=1`],
    // A write that the pool refuses pauses the guest, where an error would cost it data.
    drive("disk", "file=/dev/fdset/1,auto-read-only=off,discard=unmap,werror=stop"),
    ["-netdev", `tap,id=net,ifname=${TAP},script=no,downscript=no`],
    ["-device", `virtio-net-pci,netdev=net,mac=${GUEST_MAC},romfile=`],
    ["-device", "virtio-serial-pci,max_ports=3", ...port("agent", 1), ...port("steward", 2)],
    // It tells the kernel that it is a copy, so that its random numbers differ from the first instant.
    ["-device", "vmgenid"],
    [...socket("monitor"), "-mon", "chardev=monitor,mode=control"],
    restore ? ["-incoming", `fd:${fdOf("devices")}`] : [],
  ].flat();
}
