import type { Denial, NetworkReport } from "@berth/sdk";
import { CheckIcon, ShieldCheckIcon } from "@primer/octicons-react";
import { useState } from "react";
import { capital } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { confirm } from "../ui/dialog.tsx";
import { Empty } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Ago, Line } from "../ui/text.tsx";
import { tell } from "../ui/toasts.tsx";
import { useMachine } from "./current.ts";
import { liftIn, remaining } from "./lift.ts";

const MOST_SHOWN = 500;

function Allow({ denial, report }: { denial: Denial; report: NetworkReport }) {
  const { network } = useMachine();
  const whole = liftIn(denial.hint);
  if (!whole) return null;
  const lift = remaining(whole, report);
  if (!lift) {
    return (
      <span className="good">
        <CheckIcon size={14} /> Allowed
      </span>
    );
  }
  const what = lift.allow[0] ?? denial.target;
  const run = () => network.update(lift).then(() => tell(`Allowed ${what}`));
  // One click adds one narrow rule. What reaches further is spelt out first.
  const further = [
    lift.remove.length > 0 && `This removes the deny rules ${lift.remove.join(", ")}.`,
    lift.net && report.allow.length + report.secrets.length > 0 && "The network is closed. All its rules will apply.",
  ].filter(Boolean);
  const ask = () => confirm({ title: `Allow ${what}?`, consequence: further.join(" "), verb: "Allow", run });
  return (
    <Button needs="operate" label={`Allow ${what}`} run={further.length > 0 ? ask : run}>
      Allow
    </Button>
  );
}

export function Denials({ report }: { report: NetworkReport }) {
  const columns: Column<Denial>[] = [
    {
      title: "Request",
      cell({ target, reason, hint, count }) {
        const rule = liftIn(hint)?.allow[0];
        return (
          <div className="two-lines">
            <span className="mono whole">
              <Line text={target} />
            </span>
            <span className="muted small whole">
              <Line
                text={`${capital(reason)}${count > 1 ? ` (${count} times)` : ""}. ${rule ? `Needs ${rule}` : hint}`}
              />
            </span>
          </div>
        );
      },
    },
    { title: "Last", width: 76, right: true, cell: ({ at }) => <Ago time={at} /> },
    { title: "", width: 96, right: true, cell: (denial) => <Allow denial={denial} report={report} /> },
  ];
  const id = ({ protocol, target, reason }: Denial) => `${protocol} ${target} ${reason}`;
  const empty = (
    <Empty icon={ShieldCheckIcon} title="Nothing was denied">
      When this machine tries something that no rule allows, it shows here, and you can allow it with one click.
    </Empty>
  );
  return <Table rows={useSteadyOrder(report.denials, id)} columns={columns} id={id} empty={empty} />;
}

/** Rows keep their places, and new ones go last, so that a machine cannot slide another host under a click. */
function useSteadyOrder(denials: Denial[], id: (denial: Denial) => string): Denial[] {
  const [seen] = useState(() => new Map<string, Denial>());
  for (const denial of denials) if (seen.size < MOST_SHOWN || seen.has(id(denial))) seen.set(id(denial), denial);
  return [...seen.values()];
}
