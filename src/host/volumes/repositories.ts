// Each project's copies of the repositories that its machines mount.
//
//   git-caches/ID/cache.json     whose it is, and of what
//   git-caches/ID/store/git      a bare, shallow repository, which git writes and the host never reads
//   git-caches/ID/store/COMMIT   that commit's files, which machines share
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, chown, mkdir, readFile, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { compilePolicy } from "../../contract/network/decide.ts";
import { GiB } from "../../contract/units.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import { run } from "../../lib/programs.ts";
import { messageOf, unless } from "../../lib/system-errors.ts";
import { createTurns } from "../../lib/turns.ts";
import type { HostVolumes, Remote, RepositoryCache } from "../interface/volumes.ts";
import { gitCredentials } from "../network/git-credentials.ts";
import type { Bind } from "../runtimes/container/spec.ts";
import { flush } from "../storage/btrfs.ts";
import type { Pool } from "../storage/pool.ts";
import { findProgram, type Helpers } from "./helpers.ts";
import { limitedAt, namesIn, VOLUME_AREAS } from "./limited.ts";

const CACHE_BYTES = 20 * GiB;
const DEADLINE_MS = { lookUp: 120_000, fetch: 1_800_000 };
const COMMIT = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

const Record = z.object({ version: z.literal(1), projectId: z.string(), url: z.string() });

// Only one runs on a cache at a time, so a lock that is there was left by one that was killed.
// Not every server gives a commit by its id, and none by the start of one.
const CHECK_OUT = `set -e
url=$1 wanted=$2
export GIT_DIR=/git GIT_INDEX_FILE=/tmp/index
find /git -name '*.lock' -delete
git init --quiet --bare --object-format="$3"
if ! git fetch --quiet --no-tags --depth=1 -- "$url" "$wanted" 2>/dev/null; then
  [ ! -s /git/shallow ] || whole=--unshallow
  git fetch --quiet --no-tags --prune $whole -- "$url" '+refs/heads/*:refs/heads/*' '+refs/tags/*:refs/tags/*'
fi
commit=$(git rev-parse --verify --quiet "$wanted^{commit}") || { echo "it has no commit $wanted" >&2; exit 1; }
git update-ref refs/berth/latest "$commit"
git --work-tree=/tree read-tree --reset -u "$commit"
echo "$commit"`;

const SETTINGS = "[gc]\n\tautoDetach = false\n[maintenance]\n\tautoDetach = false\n[core]\n\tfsync = all\n";

export interface Repositories extends Pick<HostVolumes, "listRefs" | "removeCommits"> {
  list(): Promise<RepositoryCache[]>;
  checkOut(remote: Remote, commit: string, signal?: AbortSignal): Promise<string>;
  treeOf(remote: Remote, commit: string): string;
}

export function openRepositories(options: {
  pool: Pool;
  helpers: Helpers;
  isMounted(tree: string): boolean;
}): Repositories {
  const { pool, helpers } = options;
  const area = join(pool.root, VOLUME_AREAS.repositories);
  const turns = createTurns();
  const idOf = ({ projectId, url }: Pick<Remote, "projectId" | "url">): string =>
    `g-${hash("sha256", `${projectId} ${url}`).slice(0, 32)}`;
  const storeOf = (id: string) => limitedAt(pool, id, join(area, id, "store"));
  const commitsIn = async (id: string): Promise<string[]> =>
    (await namesIn(storeOf(id).path)).filter((name) => COMMIT.test(name));
  // Node's own would fail on the names and depths that a repository can have.
  async function removeTree(path: string): Promise<void> {
    await run("rm", ["-rf", "--", path]);
  }

  async function git({ url, policy }: Remote, argv: string[], binds: Bind[], signal: AbortSignal): Promise<string> {
    await findProgram("git", "a repository");
    const files = { "/etc/gitconfig": SETTINGS + gitCredentials(compilePolicy(policy).secrets) };
    const env = { GIT_TERMINAL_PROMPT: "0", GIT_ALLOW_PROTOCOL: "https:http:git", GIT_CONFIG_SYSTEM: "/etc/gitconfig" };
    return helpers.run({ argv, env, files, binds }, policy, signal).catch((cause: unknown) => {
      if (cause instanceof BerthError) throw cause;
      throw new BerthError("conflict", `cannot read ${url}: ${messageOf(cause)}`, {
        hint: `check the address and the ref. A private repository needs \`berth secret set NAME --host ${new URL(url).host}\`; \`berth prune\` empties a full cache`,
        field: "mounts",
        cause,
      });
    });
  }

  async function fetchTree(id: string, remote: Remote, wanted: string, signal: AbortSignal): Promise<string> {
    const store = storeOf(id);
    await mkdir(join(area, id), { recursive: true });
    const { projectId, url } = remote;
    await writeAtomically(join(area, id, "cache.json"), JSON.stringify({ version: 1, projectId, url }));
    await store.ensure(CACHE_BYTES);
    const [bare, draft] = [join(store.path, "git"), join(store.path, "draft")];
    await removeTree(draft);
    await using _tidy = { [Symbol.asyncDispose]: () => removeTree(draft) };
    for (const path of [bare, draft]) {
      await mkdir(path, { recursive: true });
      await chown(path, helpers.user, helpers.user);
    }
    const binds = [
      { source: bare, destination: "/git", readOnly: false },
      { source: draft, destination: "/tree", readOnly: false },
    ];
    const argv = ["sh", "-c", CHECK_OUT, "check-out", url, wanted, wanted.length === 64 ? "sha256" : "sha1"];
    const commit = (await git(remote, argv, binds, signal)).trim();
    if (!COMMIT.test(commit)) throw new Error(`git did not say which commit of ${url} it checked out`);
    const tree = join(store.path, commit);
    if (existsSync(tree)) return commit;
    await run("chown", ["-R", "-P", "--no-dereference", "0:0", draft]);
    await chmod(draft, 0o755);
    // A tree that has its name is whole, also after a power cut.
    await flush(draft);
    await rename(draft, tree);
    return commit;
  }

  return {
    treeOf: (remote, commit) => join(storeOf(idOf(remote)).path, commit),
    listRefs: (remote, names) =>
      git(remote, ["git", "ls-remote", "--", remote.url, ...names], [], AbortSignal.timeout(DEADLINE_MS.lookUp)),
    async checkOut(remote, commit, signal) {
      if (!/^[0-9a-f]{7,64}$/.test(commit)) throw new Error("that is not a commit's id");
      const id = idOf(remote);
      const isThere = (): boolean => existsSync(join(storeOf(id).path, commit));
      // What is there does not wait for the fetch of another commit.
      if (isThere() && !turns.busy(`remove ${id}`)) return commit;
      return turns.take(id, async () => {
        const limit = AbortSignal.any([AbortSignal.timeout(DEADLINE_MS.fetch), ...(signal ? [signal] : [])]);
        return isThere() ? commit : fetchTree(id, remote, commit, limit);
      });
    },
    async list() {
      const caches: RepositoryCache[] = [];
      for (const id of await namesIn(area)) {
        const text = await unless("ENOENT", readFile(join(area, id, "cache.json"), "utf8"));
        if (text === undefined) continue;
        const { projectId, url } = Record.parse(JSON.parse(text));
        const changedAt = (await unless("ENOENT", stat(storeOf(id).path)))?.mtimeMs ?? 0;
        caches.push({ projectId, url, changedAt, commits: await commitsIn(id), bytes: await storeOf(id).used() });
      }
      return caches;
    },
    removeCommits(cache) {
      const id = idOf(cache);
      const store = storeOf(id);
      async function remove(): Promise<void> {
        for (const commit of await commitsIn(id)) {
          const [tree, draft] = [join(store.path, commit), join(store.path, "draft")];
          if (!cache.commits.includes(commit) || options.isMounted(tree)) continue;
          await removeTree(draft);
          await rename(tree, draft);
          await removeTree(draft);
        }
        if ((await commitsIn(id)).length > 0) return;
        await store.remove();
        await rm(join(area, id), { recursive: true, force: true });
      }
      return turns.take(`remove ${id}`, () => turns.take(id, remove));
    },
  };
}
