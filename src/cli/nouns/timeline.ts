import { open } from "node:fs/promises";
import type { TimelineEvent, TimelineFilter, TimelineScope } from "@berth/sdk";
import { type Command, InvalidArgumentError, Option } from "commander";
import { printableJson } from "../../lib/printable.ts";
import { connect } from "../client.ts";
import { EXIT, UsageError } from "../failure.ts";
import { addItem, examples, type JsonFlag } from "../flags.ts";
import { eventLines } from "../text/events.ts";
import { note, print, printJson, progress, write } from "../text/print.ts";

interface Flags extends JsonFlag, TimelineFilter {
  task?: string;
  last?: number;
  follow?: boolean;
  output?: boolean;
  export?: boolean;
  verify?: boolean;
  file?: string;
  anchor?: string;
}

const READING = [
  "kind",
  "actor",
  "command",
  "failed",
  "search",
  "since",
  "until",
  "cursor",
  "last",
  "follow",
  "export",
];

function count(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

export function registerTimeline(program: Command): void {
  program
    .command("timeline")
    .description("show what happened in a machine, a task or the project")
    .argument("[machine]", "a name or an id, also of a deleted machine")
    .option("--task <task>", "a task's events, from all its machines")
    .option("--kind <kind>", "only this kind, such as command or network.denied; repeat it for several", addItem)
    .option("--search <text>", "only events with all these words, in commands, output, paths and the rest")
    .option("--failed", "only failures and denials")
    .option("--actor <actor>", "only what this key did, such as key:ci")
    .option("--command <id>", "only a command's events, and what happened while it ran")
    .option("--since <when>", "a duration such as 10m, or a time")
    .option("--until <when>", "the same")
    .option("--cursor <cursor>", "only what came after this event")
    .option("-n, --last <n>", "only the newest n", count)
    .option("-f, --follow", "keep printing events as they happen")
    .option("-o, --output", "also print each command's output, and each changed path")
    .option("--json", "print a JSON array, or with --follow JSON Lines")
    .option("--export", "print JSON Lines, which --verify --file can check")
    .addOption(new Option("--verify", "check the hash chain, and exit 1 if it is broken").conflicts(READING))
    .option("--file <file>", "with --verify: check an export, with no server")
    .option("--anchor <hash>", "with --verify: a hash that you noted earlier, which must still be in the chain")
    .addHelpText(
      "after",
      examples(
        "berth timeline dev --since 1h -o",
        "berth timeline dev --kind network.denied -f",
        "berth timeline --search ECONNREFUSED",
        "berth timeline dev --export > dev.jsonl && berth timeline --verify --file dev.jsonl",
      ),
    )
    .action((machine: string | undefined, flags: Flags) => {
      const scope = { machine, task: flags.task };
      if (flags.verify) return verify(scope, flags);
      if (flags.file === undefined && flags.anchor === undefined) return show(scope, flags);
      throw new UsageError(
        "--file and --anchor go with --verify",
        "add --verify; to save a timeline, use --export > FILE",
      );
    });
}

async function* eventsFor(scope: TimelineScope, flags: Flags): AsyncGenerator<TimelineEvent> {
  const { kind, actor, command, failed, search, since, until, cursor, last, follow } = flags;
  const { timeline } = connect();
  const filter = { ...scope, kind, actor, command, failed, search, since, until };
  if (last === undefined) return yield* timeline[follow ? "follow" : "list"]({ ...filter, cursor });

  const newest: TimelineEvent[] = [];
  const wanted = (limit: number) => ({ ...filter, order: "newest", limit: Math.max(1, Math.min(limit, 500)) }) as const;
  let page = await timeline.page(wanted(last));
  const { latestCursor } = page;
  for (;;) {
    newest.push(...page.items);
    if (newest.length >= last || page.nextCursor === null) break;
    page = await timeline.page({ ...wanted(last - newest.length), cursor: page.nextCursor });
  }
  yield* newest.slice(0, last).reverse();
  if (follow) yield* timeline.follow({ ...filter, cursor: latestCursor });
}

async function show(scope: TimelineScope, flags: Flags): Promise<void> {
  if (flags.last !== undefined && flags.cursor !== undefined)
    throw new UsageError("--last and --cursor cannot both be given", "leave one out");
  const events = eventsFor(scope, flags);
  const asLines = flags.export || (flags.json && flags.follow);
  if (flags.json && !asLines) return printJson(await Array.fromAsync(events));

  const linesOf = eventLines({ machines: scope.machine === undefined, details: Boolean(flags.output) });
  let last: TimelineEvent | undefined;
  for await (last of events) {
    await (asLines ? write(process.stdout, `${printableJson(last, 0)}\n`) : print(linesOf(last)));
  }
  if (!last) progress("No events.");
  else if (flags.export) progress(`The last event's hash, to keep as an --anchor: ${last.hash}`);
}

async function verifyFile(file: string, anchor: string | undefined) {
  const { verifyExport } = await import("../../contract/timeline/export.ts");
  await using handle = await open(file).catch((error: Error) => {
    throw new UsageError(error.message, "give a file that `berth timeline --export` wrote");
  });
  return await verifyExport(handle.readLines({ autoClose: false }), anchor);
}

async function verify(scope: TimelineScope, { file, anchor, json }: Flags): Promise<void> {
  if (file !== undefined && (scope.machine ?? scope.task) !== undefined)
    throw new UsageError("a file is checked by itself", "leave out the machine and --task");
  const result = await (file === undefined
    ? connect().timeline.verify({ ...scope, anchor })
    : verifyFile(file, anchor));
  const { intact, chain, events, head, problem } = result;
  if (!intact) process.exitCode = EXIT.failure;
  if (json) return printJson(result);
  if (!intact) {
    note(`berth: the timeline is broken after ${events} sound events: ${problem}`);
    const hint =
      file === undefined ? "compare it with an export or a back-up" : "only an unfiltered export is a whole chain";
    return note(`hint: ${hint}`);
  }
  const expired = "expired" in result && result.expired > 0 ? `, after ${result.expired} that expired` : "";
  const partial = "fromStart" in result && !result.fromStart ? ", not from its first" : "";
  await print([`intact: ${events} events of ${chain}${expired}${partial}`, ...(head ? [`head: ${head}`] : [])]);
}
