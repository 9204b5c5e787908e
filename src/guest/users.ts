// Read from the files: the image's name service modules were not built for the agent's C library.
import { BerthError } from "../contract/errors.ts";
import type { Credentials } from "./linux/credentials.ts";
import { readSmallFile } from "./linux/small-files.ts";

export interface User extends Credentials {
  name: string;
  home: string;
  /** Empty if the user has none. */
  shell: string;
}

export function table(path: string): string[][] {
  const rows = (readSmallFile(path) ?? "").split("\n").map((line) => line.split(":"));
  return rows.filter((row) => toId(row[2]) !== undefined);
}

function toId(text = ""): number | undefined {
  return /^\d+$/.test(text) && Number(text) < 2 ** 32 - 1 ? Number(text) : undefined;
}

function unknown(kind: string, name: string, hint: string): never {
  throw new BerthError("invalid_argument", `the machine has no ${kind} ${JSON.stringify(name)}`, {
    hint,
    field: "user",
  });
}

/** `NAME`, `UID`, or either with `:GROUP`. A number needs no entry, and neither does root. */
export function findUser(spec = "root"): User {
  const [who = "", group] = spec.split(":");
  const users = table("/etc/passwd");
  const entry = users.find((row) => row[0] === who) ?? users.find((row) => toId(row[2]) === toId(who));
  const uid =
    toId(entry?.[2] ?? (who === "root" ? "0" : who)) ?? unknown("user", who, "Add it with useradd, or name another.");
  const name = entry?.[0] ?? (uid === 0 ? "root" : who);

  const groups = table("/etc/group");
  const gid =
    group === undefined
      ? (toId(entry?.[3]) ?? uid)
      : (toId(groups.find((row) => row[0] === group)?.[2] ?? group) ??
        unknown("group", group, "Add it with groupadd, or name another."));
  const memberships = groups.filter((row) => row[3]?.split(",").includes(name)).map((row) => Number(row[2]));
  const home = entry?.[5] || (uid === 0 ? "/root" : "/");
  return { name, uid, gid, groups: [...new Set([gid, ...memberships])], home, shell: entry?.[6] ?? "" };
}
