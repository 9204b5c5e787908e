const WORDS: [RegExp, string][] = [
  [/\basync (def|with|for)\b/g, "$1"],
  [/\bawait /g, ""],
  [/\bAsync(?=[A-Z])/g, ""],
  [/\bStopAsyncIteration\b/g, "StopIteration"],
  [/\b__a(enter|exit|iter|next)__\b/g, "__$1__"],
  [/\ba(close|closing|next|read|iter_bytes)\b/g, "$1"],
  [/\basynccontextmanager\b/g, "contextmanager"],
  [/\bhandle_async_request\b/g, "handle_request"],
  [/\bberth\._async\b/g, "berth._generated_sync"],
  [/\b_runtime\.on_asyncio\b/g, "_runtime.on_threads"],
  // Generator takes a third argument, which has no default before Python 3.13.
  [/\bGenerator\[(.+?), None\]/g, "Generator[$1, None, None]"],
];

/** Async Python as the blocking code that does the same. What differs by more than words is in berth/_runtime. */
export function syncTwin(source: string): string {
  return WORDS.reduce((text, [word, twin]) => text.replace(word, twin), source);
}
