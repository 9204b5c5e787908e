import { setTimeout as sleep } from "node:timers/promises";
import type { MachineRef, PackageReport, RebuildReport } from "@berth/sdk";
import type { Command } from "commander";
import { printableLines } from "../../lib/printable.ts";
import { connect } from "../client.ts";
import { EXIT } from "../failure.ts";
import { addItem, examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { note, print, printJson, progress, write } from "../text/print.ts";
import { MARKS } from "./snapshots.ts";

interface RebuildFlags extends JsonFlag {
  image?: string;
  keep?: string[];
  reinstall: boolean;
  skipPackage?: string[];
  keepKey?: string[];
  dryRun?: boolean;
  last?: boolean;
}

export function registerRebuild(program: Command): void {
  program
    .command("rebuild")
    .description("move a machine to another image, keeping /root, /home and Docker's data")
    .argument("<machine>")
    .option("--image <name>", "default: the newest image of the name that it has")
    .option("--keep <path>", "keep this too (repeatable)", addItem)
    .option("--skip-package <name>", "do not install this apt package again (repeatable)", addItem)
    .option("--no-reinstall", "install no apt package again")
    .option("--keep-key <key>", "the command that ran under this key still counts as done (repeatable)", addItem)
    .option("--dry-run", "only show what would be kept and left behind")
    .option("--last", "only show the report of the latest rebuild")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth rebuild dev --dry-run", "berth rebuild dev --keep /srv --keep /etc/nginx"))
    .action(rebuild);

  program
    .command("packages")
    .description("show how /root/berth.packages was applied; exits 1 if a line failed")
    .argument("<machine>")
    .option("--wait", "wait until this boot has applied it")
    .option("--apply", "apply it now, and wait")
    .option(...JSON_FLAG)
    .action(packages);
}

/** While `work` lasts, a person sees the output of the machine's installer. */
async function watchingInstaller<Result>(machine: MachineRef, work: Promise<Result>): Promise<Result> {
  const over = new AbortController();
  const { signal } = over;
  async function watch(): Promise<void> {
    for (; process.stderr.isTTY; await sleep(300, undefined, { signal })) {
      const running = await machine.commands.list({ state: "running", signal }).toArray();
      const installer = running.find(({ argv }) => argv?.[2]?.endsWith("/install-packages"));
      const decoder = new TextDecoder();
      for await (const { data } of installer?.output({ signal }) ?? [])
        await write(process.stderr, printableLines(decoder.decode(data, { stream: true }).replaceAll("\r", "")));
    }
  }
  // Its failure is no failure of the work.
  const watching = Promise.allSettled([watch()]);
  try {
    return await work;
  } finally {
    over.abort();
    await watching;
  }
}

function describe(report: RebuildReport, machine: string): string[] {
  const { from, to, undo, packages, leftBehind, leftBehindCount } = report;
  const image = ({ name, digest }: typeof from): string => `${name} (${digest.slice(0, 12)})`;
  const listed = (heading: string, items: string[]): string[] =>
    items.length > 0 ? [`${heading}: ${items.join(", ")}`] : [];
  const accounts = report.accounts.map(
    ({ kind, name, id, formerId }) => `${kind} ${name}${id === formerId ? "" : ` (id ${formerId} is now ${id})`}`,
  );
  return [
    `${undo ? "Moved" : "This would move"} ${machine} from ${image(from)} to ${image(to)}.`,
    ...listed("Kept", report.kept),
    ...listed("Carried over", accounts),
    ...listed(undo ? "Installed again" : "To install again", packages.reinstalled),
    ...listed("Not installed again", packages.skipped),
    ...listed("Keys that no longer count as done", report.forgottenKeys),
    leftBehindCount > 0 ? "Left behind:" : "Nothing is left behind.",
    ...leftBehind.map(({ change, path, type }) => `  ${MARKS[change]} ${path}${type === "directory" ? "/" : ""}`),
    ...(leftBehindCount > leftBehind.length ? [`  and ${leftBehindCount - leftBehind.length} more`] : []),
    ...(undo ? [`To undo it: berth rollback ${machine} ${undo}`] : []),
  ];
}

async function rebuild(reference: string, flags: RebuildFlags) {
  const machine = connect().machines.ref(reference);
  const { image, keep, reinstall, dryRun, skipPackage: skipPackages, keepKey: keepKeys } = flags;
  if (!flags.last && !dryRun)
    progress(`Rebuilding ${reference}. It carries on if you leave: see \`berth rebuild ${reference} --last\`.`);
  const report = await (flags.last
    ? machine.lastRebuild()
    : watchingInstaller(machine, machine.rebuild({ image, keep, reinstall, dryRun, skipPackages, keepKeys })));
  await (flags.json ? printJson(report) : print(describe(report, reference)));
}

async function packages(reference: string, flags: JsonFlag & { wait?: boolean; apply?: boolean }) {
  const { machines } = connect();
  const machine = machines.ref(reference);
  const report: PackageReport =
    flags.apply || flags.wait
      ? await watchingInstaller(machine, flags.apply ? machine.applyPackages() : machine.waitForPackages())
      : (await machines.get(reference)).packages;
  const unfinished = (flags.apply || flags.wait) && (report.state === "checking" || report.state === "installing");
  if (report.state === "failed" || unfinished) process.exitCode = EXIT.failure;
  if (flags.json) return printJson(report);
  await print(report.state);
  if (unfinished) note(`The machine is not running: berth resume ${reference}`);
  for (const { line, message, hint } of report.problems) {
    note(line === null ? message : `/root/berth.packages:${line}: ${message}`);
    note(`hint: ${hint}`);
  }
}
