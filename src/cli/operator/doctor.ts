import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { BerthError } from "../../contract/errors.ts";
import { BASE_IMAGE, openImages } from "../../host/images/store.ts";
import { listMounts } from "../../host/linux/mounts.ts";
import { isHostsHome } from "../../host/remote/identity.ts";
import { readHostFacts } from "../../host/requirements/facts.ts";
import { type Finding, fail, judgeHost, ok, RUN_SETUP, warn } from "../../host/requirements/findings.ts";
import { withSystemPath } from "../../host/requirements/packages.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { readConfig } from "../../server/config.ts";
import { currentTrouble } from "../../server/disk-trouble.ts";
import { examineDatabase } from "./doctor-database.ts";
import { classifyHome, notAHome } from "./home-directory.ts";
import { examineMicrovm } from "./microvm.ts";
import { examineObjects } from "./objects.ts";
import { requireLinux } from "./privilege.ts";
import { findServer, isHealthy } from "./server-process.ts";
import { hasSystemd, installedUnits, unitProperty } from "./systemd.ts";

const START = "sudo berth quickstart, or in the foreground: sudo berth serve";
const RESTART = "sudo berth down && sudo berth quickstart";

/** Changes nothing. Exits 1 if any check fails; warnings do not count. */
export async function doctor(options: { json?: boolean }): Promise<void> {
  requireLinux("doctor");
  process.env.PATH = withSystemPath(process.env.PATH);
  const home = homeAt();
  const { findings: ofHome, poolDirectory } = await examineHome(home);
  const facts = await readHostFacts(poolDirectory ?? home.root);
  const findings = [...judgeHost(facts, { poolInFile: !poolDirectory }), ...ofHome];
  const healthy = findings.every(({ status }) => status !== "fail");
  process.stdout.write(
    options.json ? `${JSON.stringify({ version: 1, ok: healthy, findings }, null, 2)}\n` : table(findings),
  );
  if (!healthy) process.exitCode = 1;
}

function table(findings: Finding[]): string {
  const width = Math.max(...findings.map(({ check }) => check.length));
  const row = (status: string, check: string, text: string) => `${status.padEnd(4)}  ${check.padEnd(width)}  ${text}\n`;
  return findings
    .map((item) => row(item.status, item.check, item.message) + ("fix" in item ? row("", "", `fix: ${item.fix}`) : ""))
    .join("");
}

async function examineHome(home: Home): Promise<{ findings: Finding[]; poolDirectory?: string }> {
  if (process.geteuid?.() !== 0) {
    return { findings: [warn("home", `only root can look into ${home.root}`, "sudo berth doctor")] };
  }
  try {
    const kind = await classifyHome(home);
    if (kind === "foreign") throw notAHome(home);
    if (kind === "unused") return { findings: [fail("home", `${home.root} has not been set up`, RUN_SETUP)] };
    const poolDirectory = (await readConfig(home)).pool.directory;
    const findings = [ok("home", home.root), ...(await examinePool(home, poolDirectory)), await examineServer(home)];
    findings.push(...(await examineDatabase(home)));
    findings.push(...(await examineMicrovm(home)));
    findings.push(...(await examineObjects(home)));
    if (await hasSystemd()) findings.push(await examineUnits(home));
    return { findings, poolDirectory };
  } catch (error) {
    if (error instanceof BerthError) return { findings: [fail("home", error.message, error.hint)] };
    throw error;
  }
}

async function examinePool(home: Home, directory: string | undefined): Promise<Finding[]> {
  const location = directory ?? home.poolFile;
  if (!existsSync(location)) return [fail("pool", `${location} does not exist`, RUN_SETUP)];
  const root = await unless("ENOENT", realpath(directory ?? home.poolMount));
  const holds = (target: string) =>
    directory ? `${root}/`.startsWith(`${target.replace(/\/$/, "")}/`) : root === target;
  const mount = (await listMounts()).findLast(({ target }) => holds(target));
  if (!root || mount?.type !== "btrfs") {
    return directory
      ? [fail("pool", `${directory} is not on btrfs`, "mount its file system")]
      : [warn("pool", `${location} is not mounted`, `start the server: ${START}`)];
  }
  const trouble = await currentTrouble(home);
  if (trouble) return [fail("pool", trouble.message, trouble.hint)];
  const image = await openImages(root).find(BASE_IMAGE);
  return [
    ok("pool", location),
    image
      ? ok("base image", `${BASE_IMAGE} ${image.digest.slice(0, 12)}, built ${image.createdAt.slice(0, 10)}`)
      : fail("base image", `${BASE_IMAGE} has not been built`, RUN_SETUP),
  ];
}

async function examineUnits(home: Home): Promise<Finding> {
  if (isHostsHome(home)) return ok("systemd", "no unit is needed: the fleet starts `berth host`");
  const units = await installedUnits(home);
  if (!units) return warn("systemd", "no unit starts the server when the host boots", RUN_SETUP);
  const { server, machines } = units;
  if ((await unitProperty(server, "UnitFileState")) !== "enabled")
    return warn("systemd", `${server} does not start when the host boots`, `sudo systemctl enable ${server}`);
  if ((await findServer(home)) !== undefined && (await unitProperty(machines, "ActiveState")) !== "active") {
    const message = "the server runs outside its unit, so the host's shutdown would kill machines without warning";
    return warn("systemd", message, `stop that server (machines keep running), then: sudo systemctl start ${server}`);
  }
  return ok("systemd", `${server} is enabled`);
}

async function examineServer(home: Home): Promise<Finding> {
  const pid = await findServer(home);
  if (isHostsHome(home)) {
    if (pid !== undefined) return ok("server", `\`berth host\` is running as process ${pid}`);
    return warn("server", "`berth host` is not running", "start its job, or: sudo berth host");
  }
  if (pid === undefined) return warn("server", "it is not running", START);
  if (await isHealthy(home)) return ok("server", `running as process ${pid}`);
  return fail("server", `process ${pid} does not answer on ${home.socket}`, `read ${home.serverLog}, then: ${RESTART}`);
}
