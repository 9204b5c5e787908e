import { BerthError, hasCode } from "../../contract/errors.ts";
import { compilePolicy, decide } from "../../contract/network/decide.ts";
import type { GrantedSecret, Policy } from "../../contract/network/policy.ts";
import { type Repository, repositoryOf } from "../../contract/repository.ts";
import type { Remote } from "../../host/interface/volumes.ts";
import { fromJson } from "../../store/json.ts";
import type { Core } from "../core.ts";
import { commitIn, isCommit, namesOf } from "../environments/git.ts";
import { openValues } from "../vault/values.ts";

/** Git may reach the repository's host alone. It holds placeholders of the project's secrets that are bound to the repository. */
export async function remoteOf(core: Core, projectId: string, url: string): Promise<Remote> {
  const { rule } = repositoryOf(url);
  const { hostname, port, pathname, protocol } = new URL(url);
  const request = { method: "GET", target: `${pathname.replace(/\/+$/, "")}/info/refs` };
  const bare: Policy = { machineName: "mount", mode: "allowlist", allow: [rule], deny: [], secrets: [] };
  const rows = core.db.selectFrom("secrets").selectAll().where("projectId", "=", projectId).orderBy("seq");

  const secrets: GrantedSecret[] = [];
  for (const row of protocol === "https:" ? await rows.execute() : []) {
    const expand = async (text: string): Promise<string[]> =>
      text.startsWith("@") ? core.host.network.expandPreset(text) : [text];
    const rules = (await Promise.all(fromJson(row.hosts).map(expand))).flat().filter((text) => {
      const alone = compilePolicy({ ...bare, allow: [text] });
      return decide(alone, { host: hostname, port: Number(port || 443), request }).allowed;
    });
    const [opened] = rules.length > 0 ? await openValues(core, [row]) : [];
    if (opened?.value === undefined) continue;
    secrets.push({ name: row.name, variable: row.name, placeholder: row.placeholder, value: opened.value, rules });
  }
  // It only fetches, and has no task whose ledger could be asked.
  const writes = { rules: [{ rule, treatAs: "read" as const }], speculative: false, recorded: [] };
  return { projectId, url, policy: { ...bare, secrets, writes } };
}

/** The commit that the ref stands for now, which is then in the cache. */
export async function pinRepository(core: Core, projectId: string, repository: Repository): Promise<string> {
  const remote = await remoteOf(core, projectId, repository.url);
  const { ref = "" } = repository;
  try {
    const commit = isCommit(ref)
      ? ref
      : commitIn(await core.host.volumes.listRefs(remote, namesOf(repository.ref)), repository);
    return await core.host.volumes.checkOut(remote, commit);
  } catch (error) {
    if (!hasCode(error, "not_found")) throw error;
    throw new BerthError("not_found", error.message, { hint: error.hint, field: "mounts" });
  }
}
