// `URL[#REF]`: a git repository to clone into a machine.
import { z } from "zod";

export interface Repository {
  url: string;
  /** A branch, a tag, a commit, or a full name such as refs/pull/7/head. Without one, the default branch. */
  ref: string | undefined;
  /** Where `git clone` would put it. */
  directory: string;
  /** The network rule that lets a machine reach it. */
  rule: string;
}

const GIT_PORT = "9418";

/** A repository, or the end of the sentence "repo ...". That never quotes the text, which may hold a password. */
export function readRepository(text: string): Repository | string {
  const [address = "", ref] = text.trim().split(/#(.*)/s);
  const url = URL.parse(address);
  if (!url?.hostname || !["https:", "http:", "git:"].includes(url.protocol) || /\s/.test(address) || url.search)
    return "must be an https, http or git URL, such as https://git.example.test/shop.git#main";
  if (url.username || url.password)
    return "must not hold a user or a password, which the clone would keep: grant a secret for that host instead";
  if (ref !== undefined && (!/^[^\p{Cc}\s~^:?*[\\-][^\p{Cc}\s~^:?*[\\]*$/u.test(ref) || /\.\.|@\{/.test(ref)))
    return "must have a branch, a tag or a commit after its #";
  const directory = url.pathname.replace(/(\/?\.git)?\/*$/, "").replace(/.*\//, "") || url.hostname;
  const port = url.port || (url.protocol === "git:" ? GIT_PORT : "");
  return { url: url.href, ref, directory, rule: port ? `${url.hostname}:${port}` : url.hostname };
}

export const RepositoryText = z
  .string()
  .trim()
  .max(2048)
  .superRefine((text, context) => {
    const read = readRepository(text);
    if (typeof read === "string") context.addIssue({ code: "custom", message: read });
  })
  .describe("URL[#REF] of a git repository, which is cloned into /root.");

/** For text that `RepositoryText` has passed. */
export function repositoryOf(text: string): Repository {
  const read = readRepository(text);
  if (typeof read === "string") throw new TypeError(`repo ${read}`);
  return read;
}
