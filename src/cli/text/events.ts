import type { TimelineEvent } from "@berth/sdk";

const INDENT = "    ";

const rows = (value: unknown) => (Array.isArray(value) ? (value as Record<string, string | number>[]) : []);

function localTime(time: string): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

function detailsOf({ kind, data }: TimelineEvent): string[] {
  if (kind === "file.changed") {
    const counts = (row: Record<string, string | number>) =>
      ["added", "changed", "deleted"].flatMap((how) => (row[how] ? `${row[how]} ${how}` : [])).join(", ");
    return [
      ...rows(data.files).map(({ change, path }) => `${String(change).padEnd(7)} ${path}`),
      ...rows(data.directories).map((row) => `under   ${row.path}: ${counts(row)}`),
    ];
  }
  const { output } = data;
  return typeof output === "string" && output !== "" ? output.trimEnd().replaceAll("\t", INDENT).split("\n") : [];
}

/** Events come one by one, so a column widens when it has to. Details are marked, so that none can pass for an event. */
export function eventLines(options: { machines: boolean; details: boolean }): (event: TimelineEvent) => string[] {
  const widths = [0, ...(options.machines ? [12] : []), 16, 9];
  return (event) => {
    const { time, machineName, kind, actor, summary } = event;
    const cells = [localTime(time), ...(options.machines ? [machineName ?? "-"] : []), kind, actor];
    const padded = cells.map((cell, at) => {
      widths[at] = Math.max(widths[at] ?? 0, cell.length);
      return cell.padEnd(widths[at]);
    });
    const details = options.details ? detailsOf(event) : [];
    return [[...padded, summary].join("  "), ...details.map((line) => `${INDENT}| ${line}`)];
  };
}
