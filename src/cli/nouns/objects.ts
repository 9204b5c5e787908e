import type { ObjectReport } from "@berth/sdk";
import type { Command } from "commander";
import { formatSize } from "../../contract/units.ts";
import { connect } from "../client.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { print, printJson } from "../text/print.ts";

export function registerObjects(program: Command): void {
  program
    .command("offload")
    .description("keep an archived machine, or a snapshot, in object storage alone until it is next needed")
    .argument("<what>", "a machine, with its snapshots; or a snapshot's id, or MACHINE@NAME")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth archive dev && berth offload dev", "berth offload dev@before"))
    .action(async (what: string, { json }: JsonFlag) => {
      const isSnapshot = what.includes("@") || /^s-[0-9a-z]{16}$/.test(what);
      const result = await connect().storage.offload(isSnapshot ? { snapshot: what } : { machine: what });
      if (json) return printJson(result);
      await print(`Local copies dropped: disks ${result.disks}, snapshots ${result.snapshots}.`);
    });
}

export function describeObjects(report: ObjectReport): string[] {
  const { url, bytes, uploaded, dropped, waiting, waitingSince, error } = report;
  const oldest = waitingSince === null ? "" : ` (the oldest from ${ago(waitingSince)})`;
  return [
    `Object storage${url ? ` at ${url}` : ", which is turned off,"} holds at most ${formatSize(bytes)}.`,
    `Uploaded: ${uploaded}. Waiting: ${waiting}${oldest}. With no local copy: ${dropped}.`,
    ...(error === null ? [] : [`It is failing, and is tried again: ${error}`]),
  ];
}
