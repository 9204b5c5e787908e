import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import type { Member } from "../../host/remote/credentials.ts";
import { createAuthority, DEFAULT_DAYS, issueCertificate } from "../../host/remote/issue.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import { isErrno, messageOf, unless } from "../../lib/system-errors.ts";
import { step } from "../text/steps.ts";

const MAX_DAYS = 3650;
const authorityIn = (directory: string): string => join(directory, "authority.pem");

export async function init(directory: string): Promise<void> {
  const file = authorityIn(directory);
  const authority = await createAuthority();
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    await writeFile(file, authority, { mode: 0o600, flag: "wx", flush: true });
  } catch (cause) {
    if (isErrno(cause, "EEXIST") && existsSync(file)) {
      const hint = `issue certificates with \`berth cert issue ${directory} host NAME\`, or name another directory`;
      throw new BerthError("already_exists", `${file} exists, and a fleet may depend on it`, { hint });
    }
    const hint = "name a directory that you may write to";
    throw new BerthError("invalid_argument", `cannot write ${file}: ${messageOf(cause)}`, { hint, cause });
  }
  step(`Made ${file}. Whoever has it can command every host, so keep it off the fleet`);
}

export async function issue(
  directory: string,
  member: Member,
  flags: { days?: string; renew?: boolean },
): Promise<void> {
  const days = Number(flags.days ?? DEFAULT_DAYS);
  if (!Number.isInteger(days) || days < 1 || days > MAX_DAYS) {
    const hint = `give a whole number from 1 to ${MAX_DAYS}`;
    throw new BerthError("invalid_argument", `--days cannot be ${JSON.stringify(flags.days)}`, { hint });
  }
  const authority = await unless(["ENOENT", "ENOTDIR"], readFile(authorityIn(directory), "utf8"));
  if (authority === undefined)
    throw new BerthError("not_found", `${directory} holds no authority`, { hint: `berth cert init ${directory}` });
  const text = await issueCertificate(authority, { ...member, days });
  const file = join(directory, `${member.role}-${member.name}.pem`);
  if (existsSync(file) && !flags.renew)
    throw new BerthError("already_exists", `${file} exists`, { hint: "add --renew to replace it" });
  await writeAtomically(file, text);
  step(`Made ${file}, valid for ${days} days. Give it to that ${member.role} alone, and name it in BERTH_FLEET_CERT`);
}
