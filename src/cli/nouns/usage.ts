import { setTimeout as sleep } from "node:timers/promises";
import type { Amounts, LiveUsage, UsageGrouping } from "@berth/sdk";
import { type Command, Option } from "commander";
import { formatCost, formatDuration, formatSize, GiB } from "../../contract/units.ts";
import { connect } from "../client.ts";
import { addItem, examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { csv } from "../text/csv.ts";
import { print, printJson, progress, write } from "../text/print.ts";
import { type Columns, table } from "../text/table.ts";

interface Scope extends JsonFlag {
  label?: string[];
  allProjects?: boolean;
}

interface UsageFlags extends Scope {
  by?: UsageGrouping;
  task?: string;
  since?: string;
  until?: string;
  step?: string;
  csv?: boolean;
}

const MEASURES = ["cpuSeconds", "memoryByteSeconds", "storedByteSeconds", "trafficBytes", "cost"] as const;
const [HOME, CLEAR_LINE, CLEAR_BELOW] = ["\x1b[H", "\x1b[K", "\x1b[J"];

export function registerUsage(program: Command): void {
  const scoped = (command: Command): Command =>
    command
      .option("--label <K=V>", "only machines with this label; a bare K matches any value (repeatable)", addItem)
      .option("--all-projects", "of every project, for the operator")
      .option(...JSON_FLAG);

  scoped(program.command("usage").description("show what was used, and what it cost"))
    .argument("[machine]", "also one that is deleted")
    .option("--by <what>", "machine (the default), task, project or label:KEY")
    .addOption(new Option("--step <duration>", "over time instead, a line for each step").conflicts("by"))
    .option("--task <id>", "only this task")
    .option("--since <when>", "a time, or a duration such as 7d (default: the start of this month, in UTC)")
    .option("--until <when>", "default: now")
    .addOption(new Option("--csv", "print the result as CSV").conflicts("json"))
    .addHelpText("after", examples("berth usage --by label:team --csv", "berth usage dev --since 1d --step 1h"))
    .action(usage);

  scoped(program.command("top").description("watch what running machines use"))
    .option("--once", "print it once, as it does outside a terminal")
    .action(top);
}

function amountColumns(currency: string): Columns<Amounts> {
  const gibHours = (byteSeconds: number): string => `${(byteSeconds / GiB / 3600).toFixed(3)} GiB·h`;
  return {
    CPU: (row) => formatDuration(row.cpuSeconds),
    MEMORY: (row) => gibHours(row.memoryByteSeconds),
    STORAGE: (row) => gibHours(row.storedByteSeconds),
    TRAFFIC: (row) => formatSize(Math.round(row.trafficBytes)),
    COST: (row) => formatCost(row.cost, currency),
  };
}

async function usage(machine: string | undefined, flags: UsageFlags) {
  const { by = "machine", step, task, since, until, allProjects, label: labels } = flags;
  const filter = { machine, task, since, until, allProjects, labels };
  const { usage: client } = connect();
  const result = await (step ? client.series({ ...filter, step }) : client.report({ ...filter, by }));
  if (flags.json) return printJson(result);

  const rows =
    "points" in result ? result.points.map((point) => ({ ...point, key: point.time, name: point.time })) : result.items;
  const heading = step ? "time" : by;
  const hasIds = heading === "machine" || heading === "project";
  if (flags.csv) {
    const lines = rows.map((row) => [
      row.name,
      ...(hasIds ? [row.key] : []),
      ...MEASURES.map((name) => row[name]),
      result.currency,
    ]);
    return write(process.stdout, csv([[heading, ...(hasIds ? ["id"] : []), ...MEASURES, "currency"], ...lines]));
  }
  const total = "total" in result && rows.length > 1 ? [{ ...result.total, key: "", name: "(total)" }] : [];
  await print(
    table([...rows, ...total], {
      [heading.toUpperCase()]: (row) => row.name,
      ...(heading === "machine" && { ID: (row) => row.key }),
      ...amountColumns(result.currency),
    }),
  );
  progress(`From ${result.since} to ${result.until}.`);
}

function topLines({ machines, currency }: LiveUsage, { allProjects }: Scope): string[] {
  return table(machines, {
    NAME: (row) => row.name,
    ...(allProjects && { PROJECT: (row) => row.project }),
    STATE: (row) => row.state,
    CPU: (row) => `${(row.cores * 100).toFixed(1)}%`,
    MEMORY: (row) => `${formatSize(row.memory)} / ${formatSize(row.memoryLimit)}`,
    PIDS: (row) => row.pids,
    STORED: (row) => formatSize(row.stored),
    TRAFFIC: (row) => `${formatSize(Math.round(row.trafficPerSecond))}/s`,
    "COST/HOUR": (row) => formatCost(row.costPerHour, currency),
  });
}

async function top(flags: Scope & { once?: boolean }) {
  const client = connect().usage;
  const look = () => client.live({ labels: flags.label, allProjects: flags.allProjects });
  if (flags.json) return printJson(await look());
  if (flags.once || !process.stdout.isTTY) return print(topLines(await look(), flags));
  // It draws over the last frame, and changes no mode of the terminal, so Ctrl-C leaves nothing to put back.
  for (; ; await sleep(1000)) {
    const lines = topLines(await look(), flags);
    const { rows, columns } = process.stdout;
    const frame = lines
      .slice(0, (rows || 24) - 1)
      .map((line) => `${line.slice(0, (columns || 80) - 1)}${CLEAR_LINE}\n`);
    await write(process.stdout, HOME + frame.join("") + CLEAR_BELOW);
  }
}
