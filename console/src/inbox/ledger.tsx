import type { Effect } from "@berth/sdk";
import { berth, first } from "../api/client.ts";
import { useLive } from "../api/queries.ts";
import { count } from "../format.ts";
import { Fold } from "../ui/fold.tsx";
import { Card } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Ago, Line, State, Tag } from "../ui/text.tsx";
import { Request } from "./effect.tsx";

const SHOWN = 30;

function Row({ effect }: { effect: Effect }) {
  const { state, method, target, status, reason, replays, decidedBy, machineName, createdAt } = effect;
  const line = (
    <>
      <State state={state} />
      <span className="clip aside">
        <Line mono text={`${method} ${target}`} />
      </span>
      {replays > 0 && <Tag tone="accent">{count(replays, "replay")}</Tag>}
      <span className="muted small">
        {machineName} · <Ago time={createdAt} />
      </span>
    </>
  );
  const notes = [effect.id, status && `answered with ${status}`, reason, decidedBy && `decided by ${decidedBy}`];
  return (
    <li>
      <Fold line={line}>
        <Request effect={effect} />
        <p className="note small whole">
          <Line text={notes.filter(Boolean).join(" · ")} />
        </p>
      </Fold>
    </li>
  );
}

/** The newest effects of a task, or those of the project that wait for nobody. */
export function Ledger({ title, task }: { title: string; task?: string }) {
  const effects = useLive(
    ["effects", "ledger", task],
    (call) => first(SHOWN, berth.effects.list({ task, order: "newest", ...call })),
    5000,
  );
  function rows(all: Effect[]) {
    const shown = all.filter(({ pending }) => task || !pending);
    if (shown.length === 0) return <p className="note">Nothing has been written to anybody else's server yet.</p>;
    return (
      <ul className="folds">
        {shown.map((effect) => (
          <Row key={effect.id} effect={effect} />
        ))}
      </ul>
    );
  }
  return (
    <Card title={title}>
      <Loaded query={effects}>{rows}</Loaded>
    </Card>
  );
}
