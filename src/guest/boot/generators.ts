// systemd exits, and takes the machine with it, if its generators are not done within 90 s at its start. No setting
// changes that, and the time runs on while a machine is starved or asleep. So they are run here, and it finds none to run.
import { appendFileSync, mkdirSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { MISSING, report, unless } from "../failures.ts";
import { startTool } from "../tools.ts";
import { findUser } from "../users.ts";
import { patience } from "../vm/kernel.ts";

const MASKS = "/run/systemd/system-generators";
/** An entry hides those of its name in the directories after it. */
const SOURCES = [
  MASKS,
  ...["/etc", "/usr/local/lib", "/usr/lib", "/lib"].map((at) => `${at}/systemd/system-generators`),
];
const OUTPUTS = ["", ".early", ".late"].map((rank) => `/run/systemd/generator${rank}`);
/** Removes the masks early in the boot, so that `daemon-reload` runs the generators as usual. */
const UNMASKING = "/run/tmpfiles.d/berth-generators.conf";
/** Any other name would need quoting there, and is left to systemd. */
const PLAIN_NAME = /^\w[\w.-]*$/;
const LEFT_BY_TOOLS = /\.(dpkg-\w+|ucf-\w+|rpm\w+|swp|bak|old|new)$/;
const DEADLINE_SECONDS = 90;

function isProgram(path: string): boolean {
  const stats = unless(MISSING, () => statSync(path));
  return stats !== undefined && stats.isFile() && stats.size > 0 && (stats.mode & 0o111) !== 0;
}

/** By name. One that is in the masks' directory cannot be masked. */
function findGenerators(): [name: string, path: string][] {
  const found = new Map<string, string>();
  for (const directory of SOURCES.toReversed())
    for (const name of unless(MISSING, () => readdirSync(directory)) ?? []) found.set(name, join(directory, name));
  return [...found].filter(
    ([name, path]) => PLAIN_NAME.test(name) && !LEFT_BY_TOOLS.test(name) && dirname(path) !== MASKS && isProgram(path),
  );
}

async function runGenerator(path: string): Promise<void> {
  const env = { SYSTEMD_SCOPE: "system", SYSTEMD_IN_INITRD: "0", SYSTEMD_VIRTUALIZATION: "container:container-other" };
  await using tool = startTool([path, ...OUTPUTS], { cwd: "/", user: findUser(), env });
  // Counted in ticks, so that a pause of any length is one.
  let left = DEADLINE_SECONDS * patience();
  const ticks = setInterval(() => --left === 0 && void tool.kill(), 1000);
  await tool.finished.finally(() => clearInterval(ticks));
}

/** Before systemd starts. It reads what they have written, and runs any that could not be started here. */
export async function runGeneratorsAhead(): Promise<void> {
  for (const directory of [MASKS, dirname(UNMASKING), ...OUTPUTS]) mkdirSync(directory, { recursive: true });
  const runs = findGenerators().map(async ([name, path]) => {
    await runGenerator(path);
    appendFileSync(UNMASKING, `r! ${join(MASKS, name)}\n`);
    symlinkSync("/dev/null", join(MASKS, name));
  });
  await Promise.all(runs.map((run) => run.catch((error: unknown) => report("running a generator", error))));
}
