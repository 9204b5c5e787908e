import type { Checkpoint, Task } from "@berth/sdk";
import { RepoForkedIcon } from "@primer/octicons-react";
import { first } from "../api/client.ts";
import { EVERY, MOST_LISTED, useLive, useOnce } from "../api/queries.ts";
import { forkFrom } from "../machines/create.tsx";
import { Button } from "../ui/button.tsx";
import { Fold } from "../ui/fold.tsx";
import { Card } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Ago, Block, Line, Tag } from "../ui/text.tsx";

function Saved({ task, checkpoint }: { task: Task; checkpoint: Omit<Checkpoint, "data"> }) {
  const { version, snapshotId } = checkpoint;
  const whole = useOnce(["checkpoint", task.id, version], (call) => task.checkpoints.get({ version, ...call }));
  return (
    <>
      <Loaded query={whole}>{(found) => <Block text={JSON.stringify(found?.data ?? null, null, 2)} />}</Loaded>
      {snapshotId && (
        <p className="note">
          <Button icon={RepoForkedIcon} needs="operate" run={() => forkFrom(snapshotId, task.id)}>
            Fork from here
          </Button>
        </p>
      )}
    </>
  );
}

export function Checkpoints({ task }: { task: Task }) {
  const checkpoints = useLive(["checkpoints", task.id], (call) => first(50, task.checkpoints.list(call)), EVERY.while);
  const lineOf = ({ version, note, snapshotId, machineName, createdAt }: Omit<Checkpoint, "data">) => (
    <>
      <span className="mono muted">{version}</span>
      <span className="clip aside">
        <Line text={note ?? "No note"} />
      </span>
      {snapshotId && <Tag tone="accent">with disk</Tag>}
      <span className="muted small">
        {machineName && `${machineName} · `}
        <Ago time={createdAt} />
      </span>
    </>
  );
  return (
    <Card title="Checkpoints">
      <Loaded query={checkpoints}>
        {(all) => (
          <ul className="folds">
            {all.length === 0 && (
              <li className="note">None yet. An agent saves its plan with berth checkpoint save.</li>
            )}
            {all.map((checkpoint) => (
              <li key={checkpoint.id}>
                <Fold line={lineOf(checkpoint)}>
                  <Saved task={task} checkpoint={checkpoint} />
                </Fold>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Card>
  );
}

export function Decisions({ task }: { task: Task }) {
  const decisions = useLive(["decisions", task.id], (call) => first(MOST_LISTED, task.decisions(call)), EVERY.while);
  return (
    <Card title="Decisions">
      <Loaded query={decisions}>
        {(all) => (
          <ul className="decisions">
            {all.length === 0 && <li className="muted">None yet. An agent records one with berth decide.</li>}
            {all.map(({ id, text, why, rejected, createdAt }) => (
              <li key={id} className="whole">
                <p className="row between top">
                  <b>
                    <Line text={text} />
                  </b>
                  <span className="muted small">
                    <Ago time={createdAt} />
                  </span>
                </p>
                <Block prose text={why} />
                {rejected.length > 0 && (
                  <p className="muted small">
                    <Line text={`Turned down: ${rejected.join("; ")}`} />
                  </p>
                )}
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Card>
  );
}
