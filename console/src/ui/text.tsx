import { CheckIcon, CopyIcon } from "@primer/octicons-react";
import { type ReactNode, useRef, useState } from "react";
import { fromNow, printable, printableLines } from "../format.ts";
import { createStore } from "../store.ts";

const now = createStore(Date.now());
setInterval(() => now.set(Date.now()), 10_000);

export function Ago({ time }: { time: string }) {
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {fromNow(time, now.use())}
    </time>
  );
}

/** Somebody else's line. Control characters and direction marks are spelt out, so it cannot pass for another. */
export function Line({ text, mono }: { text: string; mono?: boolean }) {
  const shown = printable(text.slice(0, 2000));
  return (
    <bdi className={mono ? "clip mono" : "clip"} title={shown}>
      {shown}
    </bdi>
  );
}

/** The same, for many lines. */
export function Block({ text, prose }: { text: string; prose?: boolean }) {
  const shown = printableLines(text.replaceAll("\r\n", "\n"));
  return prose ? <p className="prose">{shown}</p> : <pre className="block">{shown}</pre>;
}

export function Copyable({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  const code = useRef<HTMLElement>(null);
  function copy() {
    if (code.current) getSelection()?.selectAllChildren(code.current);
    // A page on plain HTTP has no navigator.clipboard.
    setCopied(document.execCommand("copy"));
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <span className="copyable">
      <code ref={code}>{printable(text)}</code>
      <button type="button" className="button quiet square" aria-label="Copy" onClick={copy}>
        {copied ? <CheckIcon size={14} className="good" /> : <CopyIcon size={14} />}
      </button>
    </span>
  );
}

export type Tone = "good" | "bad" | "warn" | "accent" | "muted";

const TONES: Record<Tone, string[]> = {
  good: ["running", "ready", "sent", "open", "succeeded"],
  bad: ["failed", "backoff"],
  warn: ["starting", "stopping", "held", "unknown", "interrupted"],
  accent: ["asleep"],
  muted: [],
};

export function State({ state }: { state: string }) {
  const [tone = "muted"] = Object.entries(TONES).find(([, states]) => states.includes(state)) ?? [];
  return (
    <span className="state">
      <i className={tone} />
      {state}
    </span>
  );
}

export function Tag({ tone = "muted", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`tag ${tone}`}>{children}</span>;
}

export function Tags({ texts }: { texts: string[] }) {
  if (texts.length === 0) return <span className="faint">None</span>;
  return (
    <span className="row wrap tight">
      {texts.map((text) => (
        <Tag key={text}>{printable(text)}</Tag>
      ))}
    </span>
  );
}
