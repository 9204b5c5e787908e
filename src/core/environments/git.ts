// The git commands of a build. They run in a machine, so that the gateway and the vault stand between git and the server.
import { BerthError } from "../../contract/errors.ts";
import type { Repository } from "../../contract/repository.ts";

export const GIT_VARIABLES = { GIT_TERMINAL_PROMPT: "0" };

const NEEDS_GIT = `command -v git >/dev/null || { echo "this image has no git: add git to packages" >&2; exit 127; }`;

const CLONE = `set -e
${NEEDS_GIT}
url=$1 directory=$2 ref=$3 commit=$4
git clone --no-checkout -- "$url" "$directory"
cd "./$directory"
git cat-file -e "$commit^{commit}" 2>/dev/null || git fetch origin "$commit" || git fetch origin "$ref"
branch=\${ref#refs/heads/}
[ -n "$branch" ] || branch=$(git symbolic-ref --quiet --short HEAD || true)
if git show-ref --quiet --verify "refs/remotes/origin/$branch" && [ "$branch" != HEAD ]; then
  git checkout --quiet -B "$branch" "$commit"
  git branch --quiet --set-upstream-to "origin/$branch"
else
  git checkout --quiet --detach "$commit"
fi
git submodule update --init --recursive`;

export function cloneCommand({ url, directory, ref = "" }: Repository, commit: string): string[] {
  return ["sh", "-c", CLONE, "clone", url, directory, ref, commit];
}

/** In the order that `git clone --branch` prefers. An annotated tag's commit is listed under `^{}`. */
export function namesOf(ref = "HEAD"): string[] {
  return [`refs/heads/${ref}`, `refs/tags/${ref}^{}`, `refs/tags/${ref}`, `${ref}^{}`, ref];
}

export function lookUpCommand({ url, ref }: Repository): string[] {
  return ["sh", "-c", `${NEEDS_GIT}\nexec git ls-remote -- "$@"`, "look-up", url, ...namesOf(ref)];
}

export function isCommit(text = ""): boolean {
  return /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);
}

/** The commit that `listing`, the output of `lookUpCommand`, gives for the repository's ref. */
export function commitIn(listing: string, { url, ref }: Repository): string {
  const listed = listing.split("\n").map((line) => line.split("\t"));
  for (const name of namesOf(ref)) {
    const [commit] = listed.find((fields) => fields[1] === name) ?? [];
    if (commit && isCommit(commit)) return commit;
  }
  // Only a clone can tell whether this is the start of a commit's id.
  if (ref && /^[0-9a-f]{7,}$/.test(ref)) return ref;
  throw new BerthError(
    "not_found",
    `${url} has no ${ref ? `branch or tag ${JSON.stringify(ref)}` : "default branch"}`,
    {
      hint: "after the #, name a branch, a tag or a commit that it has",
      field: "repo",
    },
  );
}
