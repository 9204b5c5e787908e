import { BerthError } from "../../contract/errors.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { IMAGE_TURN } from "../storage/images.ts";
import { allUnrecorded } from "../storage/leftovers.ts";

const SHOWN = 5;

/** Of every project. */
async function usersOf(core: Core, digest: string): Promise<string[]> {
  const rowsOf = (table: "machines" | "snapshots") =>
    core.db
      .selectFrom(table)
      .select(["id", "name", "projectId"])
      .where("imageDigest", "=", digest)
      .limit(SHOWN + 1)
      .execute();
  const projects = await core.db.selectFrom("projects").select(["id", "name"]).execute();
  const environments = await core.db
    .selectFrom("environments")
    .innerJoin("snapshots", "snapshots.id", "environments.snapshotId")
    .select(["environments.name", "environments.projectId"])
    .where("snapshots.imageDigest", "=", digest)
    .limit(SHOWN + 1)
    .execute();
  const within = (id: string) =>
    projects.length > 1 ? ` in project ${projects.find((each) => each.id === id)?.name}` : "";
  return [
    ...(await rowsOf("machines")).map(({ name, projectId }) => `machine "${name}"${within(projectId)}`),
    ...environments.map(({ name, projectId }) => `environment "${name}"${within(projectId)}`),
    ...(await rowsOf("snapshots")).map(
      ({ id, name, projectId }) => `snapshot ${id}${name ? ` ("${name}")` : ""}${within(projectId)}`,
    ),
    ...((await allUnrecorded(core)).has(digest) ? ["a machine or a build that is under way"] : []),
  ];
}

/** A name goes with every version that has had it, or the one before would take its place. A digest goes with all its names. */
export async function removeImage(core: Core, caller: Caller, reference: string): Promise<void> {
  requireOperator(caller, "operate");
  const { images } = core.host;
  await core.turns.take(IMAGE_TURN, async () => {
    const found = await images.find(reference);
    if (!found) {
      throw new BerthError("not_found", `there is no image ${JSON.stringify(reference)}`, { hint: "berth image ls" });
    }
    const all = await images.list();
    const byName = found.name === reference;
    const going = all.filter(
      (image) => !image.imported && (byName ? image.name === reference : image.digest === found.digest),
    );

    const base = await images.find(images.defaultName);
    for (const { name, digest } of going) {
      if (name === base?.name && [base.digest, images.hostsOwn].includes(digest)) {
        throw new BerthError("in_use", `the server itself uses the image ${name}`, {
          hint: `\`berth image build ${name}\` replaces it, and the old one can go after the server's next start`,
        });
      }
      const keepsFiles = byName && all.some((other) => other.digest === digest && !going.includes(other));
      const users = keepsFiles ? [] : await usersOf(core, digest);
      if (users.length === 0) continue;
      const list = users.slice(0, SHOWN).join(", ") + (users.length > SHOWN ? " and more" : "");
      throw new BerthError("in_use", `the image ${name} (${digest.slice(0, 12)}) is in use by ${list}`, {
        hint: "delete them first, with `berth rm`, `berth snapshots rm` or `berth env rm`; `berth prune` frees old steps of builds",
      });
    }
    // Oldest first, so that a crash half-way leaves the name meaning what it did.
    for (const { name, digest } of going.toReversed()) await images.remove(digest, name);
    core.log.info({ image: reference, actor: caller.actor }, "removed an image");
  });
}
