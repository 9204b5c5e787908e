// One line for each event. A kind that is not listed here gets its own words, followed by its data.
import { formatDuration } from "../../contract/units.ts";
import { printable } from "../../lib/printable.ts";
import { clip, type Data } from "./content.ts";

const MAX_LENGTH = 240;
/** Shown first and bare, in this order. */
const LEADING = ["name", "prompt", "text", "note", "title", "target", "path"];

/** Empty for what does not read well on a line. */
function show(value: unknown, length = 120): string {
  if (typeof value === "string") return clip(value.slice(0, 1000).replace(/\s+/g, " ").trim(), length);
  if (typeof value === "number" || value === true) return String(value);
  return Array.isArray(value) ? some(value.map((each) => show(each, 60))) : "";
}

function some(all: string[], most = 4): string {
  const items = all.filter(Boolean);
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
}

const given = (value: unknown, before: string, after = ""): string => show(value) && before + show(value) + after;
const rows = (value: unknown): Data[] => (Array.isArray(value) ? (value as Data[]) : []);
const lasting = (ms: unknown): string => (typeof ms === "number" ? ` after ${formatDuration(ms / 1000)}` : "");
const times = ({ count }: Data): string => (Number(count) > 1 ? ` ×${show(count)}` : "");
const amount = (count: unknown, noun: string): string => `${show(count)} ${noun}${count === 1 ? "" : "s"}`;
const byRule = ({ rule }: Data): string => given(rule, " by rule ");

const running = ({ commands }: Data): string =>
  rows(commands).length > 0
    ? ` (while ${some(
        rows(commands).map((line) => show(line, 40)),
        2,
      )})`
    : "";

function filesChanged(data: Data): string {
  const counts = ["added", "changed", "deleted"].filter((how) => data[how]).map((how) => `${show(data[how])} ${how}`);
  const paths = [
    ...rows(data.files).map(({ path }) => show(path, 60)),
    ...rows(data.directories).map(({ path }) => `${show(path, 60).replace(/\/$/, "")}/…`),
  ];
  return `files: ${counts.join(", ")}: ${some(paths, 3)}${running(data)}`;
}

function programsStarted({ programs, count }: Data): string {
  const names = rows(programs).map((each) => show(String(each.path).split("/").at(-1), 30) + times(each));
  return `started ${amount(count, "program")}: ${some(names, 8)}`;
}

function commandEnded(data: Data): string {
  const how = data.exitCode === null ? "interrupted" : `exit ${show(data.exitCode)}`;
  return `${how}${lasting(data.durationMs)}: ${show(data.command, 80)}${given(data.reason, " (", ")")}`;
}

const SUMMARIES: Record<string, (data: Data) => string> = {
  "machine.created": (data) =>
    `created ${show(data.name)} ${given(data.forkedFrom, "as a fork of ") || `from ${show(data.snapshotId ?? data.image)}`}`,
  "machine.started": (data) => `started${given(data.generation, ", boot ")}${given(data.reason, ": ")}`,
  "machine.slept": (data) => `went to sleep${given(data.reason, ": ")}`,
  "machine.woke": () => "woke",
  "machine.archived": (data) => `archived${given(data.reason, ": ")}`,
  "machine.failed": (data) => `failed: ${show(data.reason, 200)}`,
  "machine.exited": () => "stopped by itself",
  "machine.deleted": (data) => `deleted ${show(data.name)}${given(data.reason, ": ")}`,
  "machine.rolledBack": (data) => `rolled back to ${show(data.snapshotId)}`,
  "snapshot.taken": (data) =>
    `snapshot ${show(data.snapshotId)}${given(data.name, ' "', '"')}${data.cause === "request" ? "" : given(data.cause, " (", ")")}`,
  "command.started": (data) =>
    `${data.user === "root" ? "" : show(data.user)}$ ${show(data.command, 160)}${given(data.why, "  # ")}`,
  "command.ended": commandEnded,
  "command.reported": commandEnded,
  "command.failed": (data) => `could not start ${show(data.command, 80)}: ${show(data.reason)}`,
  "program.started": programsStarted,
  "program.missed": (data) => `some programs were not seen: ${show(data.reason)}`,
  "file.changed": filesChanged,
  "file.missed": (data) => `some changes to files were not seen: ${show(data.reason)}`,
  "file.moved": (data) => `file moved: ${show(data.from, 100)} to ${show(data.to, 100)}`,
  "network.allowed": (data) => `allowed ${show(data.target)}${times(data)}${byRule(data)}`,
  "network.denied": (data) => `denied ${show(data.target)}${times(data)}${byRule(data) || given(data.reason, ": ")}`,
  "secret.used": (data) => `used ${show(data.secrets)} for ${show(data.target)}${times(data)}`,
  "ssh.connected": (data) => `SSH login as ${show(data.user)} from ${show(data.from)}`,
  "ssh.disconnected": (data) => `SSH logout${lasting(data.durationMs)}`,
};

function dropped(kind: string, data: Data): string {
  const among = rows(data.among).map((each) => show(each.about, 70) + times(each));
  return `${amount(data.count, `${kind.split(".")[0]} event`)} came too fast to list${among.length > 0 ? ": " : ""}${some(among)}`;
}

function inOwnWords(kind: string, data: Data): string {
  const words = (name: string): string => name.replace(/\.|(?=[A-Z])/g, " ").toLowerCase();
  const rest = Object.entries(data).filter(([key]) => !LEADING.includes(key));
  const parts = [
    ...LEADING.map((key) => show(data[key])),
    // Ids last, since the line may be cut.
    ...rest
      .sort(([a], [b]) => Number(a.endsWith("Id")) - Number(b.endsWith("Id")))
      .map(([key, value]) => (value === true ? words(key) : given(value, `${words(key.replace(/Id$/, ""))} `))),
  ].filter(Boolean);
  return words(kind) + (parts.length > 0 ? `: ${parts.join(", ")}` : "");
}

/** `own` is the line that the operation offered, if it did. */
export function summarise(kind: string, data: Data, own?: string): string {
  const listed = Object.hasOwn(SUMMARIES, kind) ? SUMMARIES[kind] : undefined;
  const line =
    show(own, MAX_LENGTH) || (listed?.(data) ?? (kind.endsWith(".dropped") ? dropped : inOwnWords)(kind, data));
  return clip(printable(line), MAX_LENGTH);
}
