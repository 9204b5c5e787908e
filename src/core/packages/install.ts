// Installs packages in a machine that is running, for its manifest, an environment's build, or a rebuild.
import { FAILED, INSTALL_COMMAND, TRYING } from "../../contract/guest/installer.ts";
import type { Package } from "../../contract/packages.ts";
import type { OutputChunk } from "../../host/interface/guest.ts";
import type { Caller } from "../access/caller.ts";
import { type OutputEvent, readOutput } from "../commands/output.ts";
import { startOwnCommand } from "../commands/own.ts";
import type { Core } from "../core.ts";
import { bootOf, type MachineRow } from "../machines/rows.ts";
import { adviser } from "./advice.ts";
import { missingPackages, noteAccepted } from "./installed.ts";

const DEADLINE_SECONDS = 3600;
const MAX_LINE = 300;
const COMPLAINT = /^(?:E:|ERROR:|error:|npm (?:error|ERR!)(?! code )) *(\S.*)/;

export interface Installation<P extends Package = Package> {
  /** Null if all were there already, so that nothing ran. */
  commandId: string | null;
  failures: { package: P; message: string; hint: string }[];
}

export interface InstallOptions {
  /** Shown by `berth ps`. */
  why: string;
  /** apt also installs what a package recommends. */
  recommends?: boolean;
  /** Told of the command, before its output. */
  onStart?(commandId: string): Promise<void>;
  onOutput?(chunk: OutputChunk): void | Promise<void>;
  /** Stops the wait. The command carries on. */
  signal?: AbortSignal | undefined;
}

type Ending = Extract<OutputEvent, { type: "end" }>["command"];

/** Picks out of the installer's output which packages failed, each with the first thing that its manager said. */
function createReader(wanted: Set<string>) {
  const decoder = new TextDecoder();
  const complaints = new Map<string, string>();
  let [rest, complaint] = ["", ""];
  return {
    complaints,
    feed: (data: Uint8Array): void => {
      const lines = (rest + decoder.decode(data, { stream: true })).split("\n");
      rest = (lines.pop() ?? "").slice(0, 2 * MAX_LINE);
      for (const line of lines) {
        const failed = line.startsWith(FAILED) ? line.slice(FAILED.length + 1) : "";
        if (wanted.has(failed)) complaints.set(failed, complaint);
        else if (line.startsWith(TRYING)) complaint = "";
        else complaint ||= COMPLAINT.exec(line.slice(0, MAX_LINE))?.[1]?.trim() ?? "";
      }
    },
  };
}

/**
 * Installs those of `packages` that are missing, as one command. A package that fails is a result, not an error.
 * It wakes nothing and takes no turn: hold a visit, or the machine's turn.
 *
 * @example
 * using here = await reach(core, caller, "dev");
 * const { failures } = await installPackages(core, caller, here.machine, lines.map(parsePackage), { why, onOutput });
 */
export async function installPackages<P extends Package>(
  core: Core,
  caller: Caller,
  machine: MachineRow,
  packages: P[],
  options: InstallOptions,
): Promise<Installation<P>> {
  const { why, recommends, signal } = options;
  const files = async () => (await core.host.machines.guest(bootOf(machine))).files;
  const missing = await missingPackages(await files(), packages);
  if (missing.length === 0) return { commandId: null, failures: [] };

  const texts = missing.map((each) => each.text);
  const argv = [...INSTALL_COMMAND, ...(recommends ? ["--recommends"] : []), ...texts];
  const { id, createdAt } = await startOwnCommand(core, caller, machine, { argv, why, timeout: DEADLINE_SECONDS });
  await options.onStart?.(id);
  const { complaints, feed } = createReader(new Set(texts));
  let end: Ending | undefined;
  for await (const event of await readOutput(core, caller, id, { cursor: 0, follow: true, signal })) {
    if (event.type === "end") end = event.command;
    if (event.type !== "output") continue;
    feed(event.data);
    await options.onOutput?.(event);
  }
  signal?.throwIfAborted();

  // If it was cut off, nothing is known of any.
  const finished = end?.exitCode === 0 || (end?.exitCode === 1 && complaints.size > 0);
  const failed = missing.filter(({ text }) => !finished || complaints.has(text));
  if (finished && failed.length < missing.length) {
    const done = missing.filter(({ text }) => !complaints.has(text));
    await noteAccepted(await files(), done);
  }
  if (failed.length === 0) return { commandId: id, failures: [] };

  const advise = await adviser(core, machine, { commandId: id, since: createdAt });
  const failures = failed.map((each) => {
    const cause = end?.reason ?? (complaints.get(each.text) || `the installer ended with code ${end?.exitCode}`);
    return { package: each, message: `cannot install ${each.text}: ${cause}`, hint: advise(each.manager, cause) };
  });
  return { commandId: id, failures };
}
