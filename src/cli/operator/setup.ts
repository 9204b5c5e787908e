import { isDeepStrictEqual } from "node:util";
import { BerthError } from "../../contract/errors.ts";
import { formatDuration, formatSize } from "../../contract/units.ts";
import { buildImage } from "../../host/images/build.ts";
import { BASE_IMAGE, openImages } from "../../host/images/store.ts";
import { readHostFacts } from "../../host/requirements/facts.ts";
import { type Finding, judgeHost } from "../../host/requirements/findings.ts";
import { installPackages, isPresent, missingPackages, planPackages } from "../../host/requirements/packages.ts";
import { openPool, type Pool } from "../../host/storage/pool.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { type Config, type ConfigInput, readConfig, updateConfig } from "../../server/config.ts";
import { adoptGivenUrl } from "../../server/database.ts";
import { checkHome } from "../../server/home-check.ts";
import { note, requireConsent, showProgress, step, warning } from "../text/steps.ts";
import { claimHome, classifyHome, lockHome, notAHome } from "./home-directory.ts";
import { COMMAND_LINK, commandName, inClone, linkCommand } from "./installation.ts";
import { ensureProgram } from "./installed-program.ts";
import { choosePool, type PoolOptions } from "./pool-choice.ts";
import { requireRoot } from "./privilege.ts";
import { chooseParts, type Part } from "./setup-parts.ts";
import { hasSystemd, installedUnits, installUnits, planUnits } from "./systemd.ts";

export interface SetupOptions extends PoolOptions {
  yes?: boolean;
  with?: string;
}

export async function setupCommand(options: SetupOptions): Promise<void> {
  requireRoot("setup");
  const home = homeAt();
  await using _prepared = await setUp(home, options);
  const units = await installedUnits(home);
  const start = units ? `systemctl start ${units.server}` : `${await commandName()} serve`;
  step(`${home.root} is ready. Start the server with: sudo ${start}`);
}

/** Does whatever is still to do. The home stays locked until the result is disposed. */
export async function setUp(
  home: Home,
  options: SetupOptions,
  settings: ConfigInput = {},
): Promise<{ config: Config } & AsyncDisposable> {
  // All that can be refused comes before the first change.
  const parts = chooseParts(options.with);
  if ((await classifyHome(home)) === "foreign") throw notAHome(home);
  await checkHome(home);
  const before = await readConfig(home, settings);
  const directory = (await choosePool(home, before, options))?.directory ?? before.pool.directory;
  requireFit(judgeHost(await readHostFacts(directory ?? home.root), { poolInFile: !directory }));
  const units = (await hasSystemd()) ? planUnits(home, directory) : undefined;
  await bringPackages(parts, options);

  await claimHome(home);
  await using held = new AsyncDisposableStack();
  held.use(await lockHome(home));
  await adoptGivenUrl(home);
  // Again, as another set-up may have run while this one waited.
  const stored = await readConfig(home);
  const pool = await choosePool(home, stored, options);
  // The file's age tells quickstart whether a running server has these settings, so it is written only to change it.
  const unchanged = !pool && isDeepStrictEqual(stored, await readConfig(home, settings));
  const config = unchanged ? stored : await updateConfig(home, { ...settings, pool });
  step(`Storage pool: ${config.pool.directory ?? home.poolFile}`);
  const site = { home, pool: await openPool({ home, settings: config.pool }) };
  for (const recipe of [BASE_IMAGE, ...parts.flatMap((part) => part.images ?? [])]) await bringImage(site, recipe);
  for (const part of parts) await part.bring?.(site);
  await ensureProgram(home);
  if (await linkCommand(home)) step(`Linked ${COMMAND_LINK} to ${inClone("berth")}`);
  if (units) {
    await installUnits(home, units);
    step(`Installed ${Object.keys(units).join(" and ")}: the server starts when the host boots`);
  }
  return Object.assign(held.move(), { config });
}

function requireFit(findings: Finding[]): void {
  // Missing packages are the next step.
  const faults = findings.filter((finding) => finding.status !== "ok").filter(({ check }) => check !== "packages");
  const fatal = faults.find(({ status }) => status === "fail");
  if (fatal) throw new BerthError("unsupported", `this host cannot run Berth: ${fatal.message}`, { hint: fatal.fix });
  for (const { message } of faults) warning(message);
  if (faults.length > 0) note("`berth doctor` says how to mend that");
}

async function bringPackages(parts: Part[], options: SetupOptions): Promise<void> {
  const ofParts = parts
    .flatMap((part) => Object.entries(part.packages ?? {}))
    .flatMap(([name, needs]) => (needs.every(isPresent) ? [] : name));
  const missing = [...new Set([...missingPackages(), ...ofParts])];
  if (missing.length === 0) return;
  step(`Installing host packages with apt: ${missing.join(", ")}`);
  const extra = (await planPackages(missing, warning)).filter((name) => !missing.includes(name));
  if (extra.length > 0) note(`and what they depend on: ${extra.join(", ")}`);
  if (!options.yes) await requireConsent("install these packages");
  await installPackages(missing);
}

async function bringImage(site: { home: Home; pool: Pool }, recipe: string): Promise<void> {
  if (await openImages(site.pool.root).find(recipe)) return step(`Image: ${recipe} is already built`);

  step(`Building the image ${recipe}. This happens once, and takes a few minutes`);
  const started = performance.now();
  // Packages and recipes count on the usual mask, whatever the operator's is.
  const mask = process.umask(0o022);
  using _mask = { [Symbol.dispose]: () => process.umask(mask) };
  const image = await buildImage({ ...site, recipe, source: inClone("."), onProgress: showProgress });
  const took = formatDuration((performance.now() - started) / 1000);
  note(`built ${image.digest.slice(0, 12)} (${formatSize(image.bytes)}) in ${took}`);
}
