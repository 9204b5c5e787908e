import type { Snapshot } from "@berth/sdk";
import { RepoForkedIcon, TrashIcon, UndoIcon } from "@primer/octicons-react";
import { berth } from "../api/client.ts";
import { useMachines } from "../api/queries.ts";
import { count, formatSize } from "../format.ts";
import { forkFrom } from "../machines/create.tsx";
import { Button } from "../ui/button.tsx";
import { closeDialog, confirm, Dialog } from "../ui/dialog.tsx";
import { Facts } from "../ui/page.tsx";
import { Ago, Copyable } from "../ui/text.tsx";
import { tell } from "../ui/toasts.tsx";

export function SnapshotDialog({ snapshot }: { snapshot: Snapshot }) {
  const { id, name, machineName, bytes, expiresAt } = snapshot;
  const machine = useMachines().data?.find((each) => each.id === snapshot.machineId);
  const rollBack = () =>
    confirm({
      title: `Roll ${machineName} back to ${name ?? id}?`,
      consequence: "Its running commands end. Its disk as it is now is saved as a snapshot first.",
      verb: "Roll back",
      async run() {
        const { effectCount } = await berth.machines.ref(snapshot.machineId).rollback(id);
        tell(`Rolled back${effectCount > 0 ? `. This did not undo ${count(effectCount, "effect")} since` : ""}`);
      },
    });
  const remove = () =>
    confirm({
      title: `Delete ${name ?? id}?`,
      consequence: "Nothing can go back to it afterwards. What was made from it is unharmed.",
      verb: "Delete",
      run: () => berth.snapshots.delete(id),
    });
  const facts = {
    Id: <Copyable text={id} />,
    Machine: machine ? machineName : `${machineName} (deleted)`,
    Taken: <Ago time={snapshot.createdAt} />,
    Cause: snapshot.cause,
    Holds: snapshot.live ? "Disk and memory" : "Disk",
    Written: bytes !== null && `${formatSize(bytes)} since its parent`,
    Expires: expiresAt && <Ago time={expiresAt} />,
  };
  return (
    <Dialog label="Snapshot">
      <form>
        <h2>{name ?? "Snapshot"}</h2>
        <Facts facts={facts} />
        <footer>
          <button type="button" className="button" autoFocus onClick={closeDialog}>
            Close
          </button>
          <Button icon={TrashIcon} needs="operate" label="Delete snapshot" run={remove} />
          {machine && (
            <Button icon={UndoIcon} needs="operate" run={rollBack}>
              Roll back
            </Button>
          )}
          <Button look="primary" icon={RepoForkedIcon} needs="operate" run={() => forkFrom(id, machine?.taskId)}>
            Fork from here
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
