import { readFile } from "node:fs/promises";

/** A range that neither distributions nor systemd give to users. */
const UNUSED_IDS = { first: 60_600, count: 500 };
const USES = ["gateway", "eval", "mounts"] as const;

/** A user and group id that no account has, and that differs for each use. */
export async function unusedId(use: (typeof USES)[number]): Promise<number> {
  const accounts = await Promise.all(["/etc/passwd", "/etc/group"].map((path) => readFile(path, "utf8")));
  const taken = new Set(accounts.flatMap((text) => text.split("\n").map((line) => Number(line.split(":")[2]))));
  const free = Array.from({ length: UNUSED_IDS.count }, (_, i) => UNUSED_IDS.first + i).filter((id) => !taken.has(id));
  const id = free[USES.indexOf(use)];
  if (id === undefined) throw new Error(`no user id from ${UNUSED_IDS.first} on is free for the ${use} process`);
  return id;
}
