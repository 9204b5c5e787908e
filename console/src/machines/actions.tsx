import type { Machine } from "@berth/sdk";
import {
  ArchiveIcon,
  DeviceCameraIcon,
  MoonIcon,
  PlayIcon,
  RepoForkedIcon,
  SyncIcon,
  TrashIcon,
  VerifiedIcon,
} from "@primer/octicons-react";
import { useNavigate, useParams } from "@tanstack/react-router";
import { count } from "../format.ts";
import type { Action } from "../ui/button.tsx";
import { confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Check, Field } from "../ui/fields.tsx";
import { tell } from "../ui/toasts.tsx";

function WithMemory({ machine }: { machine: Machine }) {
  if (machine.isolation === "container") return null;
  return <Check name="live" label="Live" help="with memory and running processes" />;
}

function Fork({ machine }: { machine: Machine }) {
  const navigate = useNavigate();
  return (
    <FormDialog
      title={`Fork ${machine.name}`}
      verb="Fork"
      submit={async ({ text, has }) => {
        const flags = { live: has("live"), speculative: has("speculative"), newTask: has("newTask") };
        const forks = await machine.fork({ name: text("name"), count: Number(text("count")), ...flags });
        tell(`Made ${count(forks.length, "fork")} of ${machine.name}`);
        if (forks.length === 1 && forks[0])
          await navigate({ to: "/machines/$machine", params: { machine: forks[0].id } });
      }}
    >
      <p className="muted">Each fork is an independent copy of its disk as it is now.</p>
      <div className="columns">
        <Field label="Name" name="name" placeholder="Made up if left empty" />
        <Field label="How many" name="count" type="number" min={1} max={100} defaultValue={1} required />
      </div>
      <Check name="speculative" label="Speculative" help="hold their writes until one is kept" />
      <Check name="newTask" label="New task" help="share no checkpoints or effects" />
      <WithMemory machine={machine} />
    </FormDialog>
  );
}

function TakeSnapshot({ machine }: { machine: Machine }) {
  return (
    <FormDialog
      title={`Snapshot ${machine.name}`}
      verb="Take snapshot"
      submit={async ({ text, has }) => {
        const { name, id } = await machine.snapshot({ name: text("name"), live: has("live") });
        tell(`Took the snapshot ${name ?? id}`);
      }}
    >
      <Field label="Name" name="name" help="With a name it never expires, and outlives the machine." />
      <WithMemory machine={machine} />
    </FormDialog>
  );
}

function Archive({ machine }: { machine: Machine }) {
  return (
    <FormDialog
      title={`Archive ${machine.name}?`}
      verb="Archive"
      submit={({ has }) => machine.archive({ live: has("live") })}
    >
      <p className="muted">Its processes end, and its disk is kept. You can resume it at any time.</p>
      <WithMemory machine={machine} />
    </FormDialog>
  );
}

function Delete({ machine }: { machine: Machine }) {
  const navigate = useNavigate();
  const isOpen = [machine.id, machine.name].includes(useParams({ strict: false }).machine ?? "");
  async function submit() {
    await machine.delete();
    tell(`Deleted ${machine.name}`);
    if (isOpen) await navigate({ to: "/machines" });
  }
  return (
    <FormDialog title={`Delete ${machine.name}?`} verb="Delete" danger submit={submit}>
      <p className="muted">
        Its disk and its unnamed snapshots are gone for good. Its named snapshots, task and timeline are kept.
      </p>
    </FormDialog>
  );
}

export const confirmKeep = (machine: Pick<Machine, "name" | "keep">): void =>
  confirm({
    title: `Keep ${machine.name}?`,
    consequence: "All the writes that it holds are sent, in order. Those of its sibling forks are rejected.",
    verb: "Keep and send",
    run: () => machine.keep(),
  });

const confirmRestart = (machine: Machine): void =>
  confirm({
    title: `Restart ${machine.name}?`,
    consequence: "Its running commands are interrupted, and are not run again. Its disk is kept.",
    verb: "Restart",
    run: () => machine.restart(),
  });

/** What its state allows, the most usual first. */
export function actionsOn(machine: Machine): Action[] {
  const { state } = machine;
  const isUp = state === "running" || state === "asleep";
  const actions: (Action | false)[] = [
    state === "asleep" && { label: "Wake", icon: PlayIcon, run: () => machine.resume() },
    (state === "archived" || state === "failed") && { label: "Resume", icon: PlayIcon, run: () => machine.resume() },
    machine.speculative && { label: "Keep", icon: VerifiedIcon, run: () => confirmKeep(machine) },
    { label: "Fork", icon: RepoForkedIcon, run: () => openDialog(<Fork machine={machine} />) },
    { label: "Snapshot", icon: DeviceCameraIcon, run: () => openDialog(<TakeSnapshot machine={machine} />) },
    state === "running" && { label: "Sleep", icon: MoonIcon, run: () => machine.sleep() },
    isUp && { label: "Archive", icon: ArchiveIcon, run: () => openDialog(<Archive machine={machine} />) },
    isUp && { label: "Restart", icon: SyncIcon, run: () => confirmRestart(machine) },
    { label: "Delete", icon: TrashIcon, danger: true, run: () => openDialog(<Delete machine={machine} />) },
  ];
  return actions.filter((action) => action !== false);
}
