// Brings a machine's users and groups into a new image's account files. Owners are kept by name: where the new image
// has a name under another id, or another name under the id, the files are given a new one.
import type { CarriedAccount } from "../../contract/api/rebuild.ts";

export const ACCOUNT_FILES = ["passwd", "group", "shadow", "gshadow"] as const;
type FileName = (typeof ACCOUNT_FILES)[number];
export type AccountFiles = Record<FileName, string>;

/** Former ids, and what they become. */
export interface Renumbering {
  uids: Map<number, number>;
  gids: Map<number, number>;
}

/** Each line's fields, by its first. */
type Table = Map<string, string[]>;

const [FIRST_SYSTEM_ID, FIRST_PERSONAL_ID] = [100, 1000];
const [ID, GROUP, MEMBERS] = [2, 3, 3];

export function tableOf(text: string): Table {
  const table: Table = new Map();
  for (const fields of text.split("\n").map((line) => line.split(":"))) {
    const [name = ""] = fields;
    if (/^[^#+\s-]/.test(name) && fields.length > 3 && !table.has(name)) table.set(name, fields);
  }
  return table;
}

const idOf = (fields: string[] | undefined, at = ID): number => Number(/^\d{1,10}$/.exec(fields?.[at] ?? "")?.[0]);
const membersOf = (fields: string[] | undefined): string[] => fields?.[MEMBERS]?.split(",").filter(Boolean) ?? [];

function tablesOf(files: AccountFiles): Record<FileName, Table> {
  const { passwd, group, shadow, gshadow } = files;
  return { passwd: tableOf(passwd), group: tableOf(group), shadow: tableOf(shadow), gshadow: tableOf(gshadow) };
}

/** Adds each of `names` to `theirs`, if it is not there. Returns the ids that change. */
function place(names: string[], mine: Table, theirs: Table, inUse: Set<number>): Map<number, number> {
  const taken = new Set(theirs.values().map((fields) => idOf(fields)));
  const unfree = new Set([...taken, ...inUse, ...mine.values().map((fields) => idOf(fields))]);
  // Root is root under any name.
  const decided = new Map([[0, 0]]);
  const next = { system: FIRST_SYSTEM_ID, personal: FIRST_PERSONAL_ID };
  for (const name of names) {
    const fields = mine.get(name) ?? [];
    const former = idOf(fields);
    let id = decided.get(former) ?? (theirs.has(name) ? idOf(theirs.get(name)) : former);
    if (Number.isNaN(id)) continue;
    if (!theirs.has(name) && !decided.has(former) && taken.has(id)) {
      const range = former < FIRST_PERSONAL_ID ? "system" : "personal";
      while (unfree.has(next[range])) next[range]++;
      id = next[range];
      unfree.add(id);
    }
    decided.set(former, id);
    if (!theirs.has(name)) theirs.set(name, fields.with(ID, String(id)));
  }
  return new Map([...decided].filter(([former, id]) => former !== id));
}

/** The new image's lines stay in their order, comments and all. */
function textOf(original: string, table: Table): string {
  const left = new Map(table);
  const lines = (original === "" ? [] : original.replace(/\n$/, "").split("\n")).map((line) => {
    const name = line.split(":", 1)[0] ?? "";
    const fields = left.get(name);
    left.delete(name);
    return fields?.join(":") ?? line;
  });
  return [...lines, ...left.values().map((fields) => fields.join(":"))].map((line) => `${line}\n`).join("");
}

/**
 * `base` is the old image, `mine` the machine, and `theirs` the new image. It carries those who own kept files, those
 * who were added as people, and `users`. Other system accounts are left for their packages to make again.
 */
export function mergeAccounts(
  sides: { base: AccountFiles; mine: AccountFiles; theirs: AccountFiles },
  wanted: { uids: Set<number>; gids: Set<number>; users: string[] },
): Renumbering & { files: AccountFiles; carried: CarriedAccount[] } {
  const [base, mine, theirs] = [tablesOf(sides.base), tablesOf(sides.mine), tablesOf(sides.theirs)];
  const had = tablesOf(sides.theirs);
  const choose = (file: "passwd" | "group", ids: Set<number>, named: string[]): string[] =>
    [...mine[file]].flatMap(([name, fields]) => {
      const added = idOf(fields) >= FIRST_PERSONAL_ID && !base[file].has(name);
      return Number.isInteger(idOf(fields)) && (added || ids.has(idOf(fields)) || named.includes(name)) ? name : [];
    });

  const named = wanted.users.map((user) => user.split(":"));
  const users = choose(
    "passwd",
    wanted.uids,
    named.flatMap(([user]) => user ?? []),
  );
  const newUsers = new Set(users.filter((name) => !had.passwd.has(name)));
  const primary = newUsers.values().map((name) => idOf(mine.passwd.get(name), GROUP));
  const groups = choose(
    "group",
    new Set([...wanted.gids, ...primary]),
    named.flatMap(([, group]) => group ?? []),
  );
  const gids = place(groups, mine.group, theirs.group, wanted.gids);
  const uids = place(users, mine.passwd, theirs.passwd, wanted.uids);

  for (const [name, fields] of theirs.passwd) {
    const own = mine.passwd.get(name);
    if (!own) continue;
    if (newUsers.has(name)) fields[GROUP] = String(gids.get(idOf(own, GROUP)) ?? own[GROUP]);
    // Its full name, home, shell and password, where the user changed them.
    for (const at of [4, 5, 6]) if (own[at] !== base.passwd.get(name)?.[at]) fields[at] = own[at] ?? "";
    const password = mine.shadow.get(name);
    if (password && (newUsers.has(name) || password[1] !== base.shadow.get(name)?.[1]))
      theirs.shadow.set(name, password);
  }
  for (const [name, fields] of theirs.group) {
    const before = new Set(membersOf(base.group.get(name)));
    const joined = membersOf(mine.group.get(name)).filter((user) => newUsers.has(user) || !before.has(user));
    const members = new Set([...membersOf(had.group.get(name)), ...joined.filter((user) => theirs.passwd.has(user))]);
    fields[MEMBERS] = [...members].join(",");
    const secret = theirs.gshadow.get(name) ?? (had.group.has(name) ? undefined : [name, "!", "", ""]);
    if (secret && had.gshadow.size > 0) theirs.gshadow.set(name, secret.with(MEMBERS, fields[MEMBERS]));
  }

  const describe = (kind: CarriedAccount["kind"], file: "passwd" | "group", names: string[]): CarriedAccount[] =>
    names
      .map((name) => ({ kind, name, id: idOf(theirs[file].get(name)), formerId: idOf(mine[file].get(name)) }))
      .filter(({ name, id, formerId }) => Number.isInteger(id) && (id !== formerId || !had[file].has(name)));
  const write = (file: FileName): string => textOf(sides.theirs[file], theirs[file]);
  return {
    uids,
    gids,
    files: { passwd: write("passwd"), group: write("group"), shadow: write("shadow"), gshadow: write("gshadow") },
    carried: [...describe("user", "passwd", users), ...describe("group", "group", groups)],
  };
}
