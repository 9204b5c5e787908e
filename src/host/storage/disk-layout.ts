/** A disk, and so a snapshot, is one subvolume with these directories. They are part of the pool's format. */
export const DISK_LAYOUT = {
  /** The overlay's upper directory: all that differs from the image. */
  upper: "upper",
  /** The overlay's scratch space. It holds nothing of value. */
  work: "work",
} as const;

/** Docker's layers are overlays themselves, which cannot stand on another, so these are mounted directly. */
export const OFF_OVERLAY = [
  { directory: "docker", guestPath: "/var/lib/docker" },
  { directory: "containerd", guestPath: "/var/lib/containerd" },
] as const;

/** Once a microVM has booted from a disk, the directories above are empty, and this ext4 file holds its own. */
export const VM_DISK = "vm/disk.img";
