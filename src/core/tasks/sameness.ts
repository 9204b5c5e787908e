// Whether two failures are the same one. What differs from run to run is blanked; counts and line numbers are not,
// since "2 failed" after "3 failed" is progress.

const MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)";
const DAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)";

const PASSING: [RegExp, string | ((match: string) => string)][] = [
  [/\b\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_-]\d\d[:_-]\d\d(?:[.,_]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?)?/g, "TIME"],
  [new RegExp(`\\b(?:${DAY},? +)?(?:${MONTH} +\\d{1,2}|\\d{1,2}[ /]${MONTH}[ /]\\d{4})\\b`, "g"), "TIME"],
  [/(?<![\d.])\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?(?: [A-Z]{3,4} \d{4}\b)?/g, "TIME"],
  // The made-up part of a temporary path is its first name, the numbers in directories below that, and a .tmp file.
  [/(?<![\w.-])(?:\/var\/tmp|\/tmp|\/dev\/shm)\/[^\s:'"`,)\]]+/g, blankTemporary],
  [/\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi, "ID"],
  [/\b[a-z]{1,3}-[0-9a-hjkmnp-tv-z]{16}\b/g, "ID"],
  [/\b0x[\da-f]{6,}\b|\b[\da-f]{12,}\b|\b\d{9,}(?:\.\d+)?\b/gi, "ID"],
  [/\b(?:p?pid|tid|process|thread|worker|goroutine|child)\b["']?[ :=#(-]{1,3}\d+/gi, "PID"],
  [/(?<=\w)\[\d+\](?=:)|^\[\d{2,}\]|\(node:\d+\)|==\d+==|\/proc\/\d+|(?<=thread '[^'\n]{1,200}') \(\d+\)/gm, "PID"],
  [/ +\d+ (?=Killed|Segmentation fault|Aborted|Terminated|Bus error|Illegal instruction)/g, " PID "],
  [/(?<![\w.])(?:\d+[hm] ?)*\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|seconds?|milliseconds?|min|minutes?)\b/g, "SPAN"],
  [/\bduration_ms:? \d+(?:\.\d+)?|(?<![\w.])\d+(?:\.\d+)? ?[kKMG]i?B\/s/g, "SPAN"],
  [/(?<=\d\.\d{1,3}|localhost|\]):[3-6]\d{4}\b/g, ":PORT"],
  [/[ \t]+/g, " "],
];

function blankTemporary(path: string): string {
  const below = path.replace(/^\/(?:var\/tmp|tmp|dev\/shm)\/[^/]*/, "");
  return `TEMP${below.replace(/[^/]*\//g, (directory) => directory.replace(/\d+/g, "N")).replace(/[^/]*\.te?mp$/, "TEMP")}`;
}

/** `hostname` is the machine's, which differs between forks. */
export function gistOf(output: string, hostname: string): string {
  const gist = PASSING.reduce(
    (text, [pattern, blank]) => text.replace(pattern, (match) => (typeof blank === "string" ? blank : blank(match))),
    output,
  );
  // A name is only letters, digits and hyphens. It counts where a program would put one, as it may be a plain word too.
  const asHost = new RegExp(`(?<=@|TIME |host(?:name)?[ :=]{1,2})${hostname}(?![\\w-])`, "gi");
  return gist.replace(asHost, "HOST").trim();
}
