import type { BoundSecret } from "../../contract/network/decide.ts";
import type { Rule } from "../../contract/network/rule.ts";
import { shellWord } from "../../lib/shell-word.ts";

const forGit = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** The URLs, in the form that git matches by whole labels and segments, under which a rule's repositories lie. */
function urlsOf({ host, port, path = "" }: Rule): string[] {
  const name = typeof host === "string" ? host : host[0].toString();
  const origin = `https://${name}${typeof port === "number" && port !== 443 ? `:${port}` : ""}`;
  // In git's patterns, a star is exactly one label.
  const origins = name.startsWith("*.") ? [origin, origin.replace("*.", "*.*.")] : [origin];
  const [fixed = ""] = path.split("*");
  const stem = fixed.replace(/\/$/, "");
  const endsMidSegment = path.includes("*") && !fixed.endsWith("/");
  const paths = [stem];
  if (endsMidSegment) paths.push(`${stem}.git`, stem.slice(0, stem.lastIndexOf("/")));
  else if (stem !== "" && stem === path) paths.push(stem.endsWith(".git") ? stem.slice(0, -4) : `${stem}.git`);
  return origins.flatMap((each) => paths.map((prefix) => each + prefix));
}

/**
 * Git configuration that answers a server's challenge with the placeholder of the secret that is bound there.
 * Git takes the first helper that answers, so the longest URL comes first.
 */
export function gitCredentials(secrets: BoundSecret[]): string {
  return secrets
    .flatMap(({ rules, placeholder }) => [...new Set(rules.flatMap(urlsOf))].map((url) => ({ url, placeholder })))
    .sort((a, b) => b.url.length - a.url.length)
    .map(({ url, placeholder }) => {
      const helper = `!f() { printf '%s\\n' username=x-access-token password=${shellWord(placeholder)}; }; f`;
      return `[credential ${forGit(url)}]\n\thelper = ${forGit(helper)}\n`;
    })
    .join("");
}
