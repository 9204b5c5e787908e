import type { Isolation, NewMachine } from "@berth/sdk";
import { useNavigate } from "@tanstack/react-router";
import { berth } from "../api/client.ts";
import { EVERY, useEnvironments, useLive, useSecrets } from "../api/queries.ts";
import { type Answers, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Check, Field, Select } from "../ui/fields.tsx";

/** Where it starts from, if that is already chosen. */
interface Origin {
  title: string;
  about: string;
  settings: Pick<NewMachine, "from" | "environment" | "task">;
}

function settingsIn({ text, list, all }: Answers): NewMachine {
  const [, kind, name] = /^(image|environment):(.+)/.exec(text("origin") ?? "") ?? [];
  const some = (items: string[]) => (items.length > 0 ? items : undefined);
  return {
    name: text("name"),
    ...(kind && { [kind]: name }),
    cpus: text("cpus") === undefined ? undefined : Number(text("cpus")),
    memory: text("memory"),
    disk: text("disk"),
    isolation: text("isolation") as Isolation | undefined,
    sleepAfter: text("sleepAfter"),
    allow: some(list("allow")),
    secrets: some(all("secrets")),
  };
}

function Basis() {
  const images = useLive(["images"], (call) => berth.images.list(call).toArray(), EVERY.never).data ?? [];
  const environments = useEnvironments().data ?? [];
  const origins = new Map([
    ["", "The default image"],
    ...environments.map(({ name }) => [`environment:${name}`, `Environment ${name}`] as const),
    ...images.map(({ name }) => [`image:${name}`, `Image ${name}`] as const),
  ]);
  const tiers = { "": "Default", container: "Container", gvisor: "gVisor", microvm: "MicroVM" };
  return (
    <div className="columns">
      <Select label="Start from" name="origin" options={[...origins]} />
      <Select label="Isolation" name="isolation" options={Object.entries(tiers)} />
    </div>
  );
}

function Create({ origin }: { origin: Origin | undefined }) {
  const navigate = useNavigate();
  const secrets = useSecrets().data ?? [];
  async function submit(answers: Answers) {
    const { id } = await berth.machines.create({ ...settingsIn(answers), ...origin?.settings });
    await navigate({ to: "/machines/$machine", params: { machine: id } });
  }
  return (
    <FormDialog title={origin?.title ?? "New machine"} verb="Create" submit={submit}>
      {origin && <p className="muted">{origin.about}</p>}
      <Field label="Name" name="name" placeholder="Made up if left empty" />
      {!origin && <Basis />}
      <Field label="May reach" name="allow" placeholder="@npm, api.example.com" help="Rules, with commas between." />
      {secrets.length > 0 && (
        <fieldset className="row wrap">
          <legend>Secrets</legend>
          {secrets.map(({ name }) => (
            <Check key={name} name="secrets" value={name} label={name} />
          ))}
        </fieldset>
      )}
      <details>
        <summary>Size and idle time</summary>
        <div className="columns">
          <Field label="CPUs" name="cpus" type="number" step="any" min={0} placeholder="Default" />
          <Field label="Memory" name="memory" placeholder="As in 2G" />
          <Field label="Disk" name="disk" placeholder="As in 20G" />
          <Field label="Sleep after" name="sleepAfter" placeholder="As in 10m" />
        </div>
      </details>
    </FormDialog>
  );
}

export const openCreate = (origin?: Origin): void => openDialog(<Create origin={origin} />);

export const forkFrom = (snapshotId: string, task: string | null | undefined): void =>
  openCreate({
    title: "Fork from here",
    about: task
      ? "A new machine with this snapshot's disk. It continues the task, so it repeats none of its effects."
      : "A new machine with this snapshot's disk, and a task of its own.",
    settings: { from: snapshotId, task: task ?? undefined },
  });
