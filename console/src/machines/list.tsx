import type { Machine } from "@berth/sdk";
import { PlusIcon, ServerIcon } from "@primer/octicons-react";
import { useState } from "react";
import { useCan, useLiveUsage, useMachines, useTasks } from "../api/queries.ts";
import { cores, formatSize, money } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { Choice, Filter, matches } from "../ui/fields.tsx";
import { MachineLink } from "../ui/links.tsx";
import { Menu } from "../ui/menu.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Ago, Line, State, Tag } from "../ui/text.tsx";
import { actionsOn } from "./actions.tsx";
import { Meter, UsageCharts } from "./charts.tsx";
import { openCreate } from "./create.tsx";

const STATES = ["all", "running", "asleep", "archived"] as const;

function useColumns(): Column<Machine>[] {
  const canOperate = useCan("operate");
  const live = useLiveUsage().data;
  const using = new Map(live?.machines.map((each) => [each.id, each]));
  const prompts = new Map(useTasks().data?.map(({ id, prompt }) => [id, prompt]));
  const none = <span className="faint">–</span>;
  return [
    {
      title: "Name",
      cell: ({ id, name, speculative }) => (
        <span className="row">
          <MachineLink id={id} name={name} opens /> {speculative && <Tag tone="warn">speculative</Tag>}
        </span>
      ),
    },
    { title: "State", width: 100, cell: ({ state }) => <State state={state} /> },
    {
      title: "Task",
      minor: true,
      cell: ({ taskId }) => (
        <span className="muted">{prompts.get(taskId) ? <Line text={prompts.get(taskId) ?? ""} /> : none}</span>
      ),
    },
    {
      title: "CPU",
      width: 110,
      cell({ id, cpus }) {
        const used = using.get(id)?.cores;
        return used === undefined ? none : <Meter used={used} of={cpus} text={cores(used)} />;
      },
    },
    {
      title: "Memory",
      width: 140,
      cell({ id, memory }) {
        const used = using.get(id)?.memory;
        return used === undefined ? none : <Meter used={used} of={memory} text={formatSize(used)} />;
      },
    },
    {
      title: "Per hour",
      width: 90,
      right: true,
      minor: true,
      cell: ({ id }) => (live && using.has(id) ? money(using.get(id)?.costPerHour ?? 0, live.currency) : none),
    },
    { title: "Created", width: 90, right: true, minor: true, cell: ({ createdAt }) => <Ago time={createdAt} /> },
    {
      title: "",
      width: 52,
      right: true,
      cell: (machine) => canOperate && <Menu label={`Actions on ${machine.name}`} actions={actionsOn(machine)} />,
    },
  ];
}

function Machines({ machines }: { machines: Machine[] }) {
  const [filter, setFilter] = useState("");
  const [state, setState] = useState<(typeof STATES)[number]>("all");
  const labelsOf = ({ labels }: Machine) => Object.entries(labels).map((pair) => pair.join("="));
  const rows = machines
    .filter((machine) => state === "all" || machine.state === state)
    .filter((machine) => matches(filter, machine.name, machine.id, machine.environment, ...labelsOf(machine)))
    .reverse();
  return (
    <section>
      <div className="row between heading">
        <Filter label="Filter by name or label" value={filter} onChange={setFilter} />
        <Choice label="State" options={STATES} value={state} onChange={setState} />
      </div>
      <Card>
        <Table
          rows={rows}
          columns={useColumns()}
          id={({ id }) => id}
          empty={<p className="note">No machine matches. Clear the filter, or choose “All”.</p>}
        />
      </Card>
    </section>
  );
}

export function MachinesPage() {
  const create = (
    <Button look="primary" icon={PlusIcon} needs="operate" run={() => openCreate()}>
      New machine
    </Button>
  );
  return (
    <Page title="Machines" actions={create}>
      <Loaded query={useMachines()}>
        {(machines) =>
          machines.length === 0 ? (
            <Empty icon={ServerIcon} title="No machines yet" command="berth create dev">
              A machine is a Linux computer that an agent can come back to. Make one here, or from a shell.
            </Empty>
          ) : (
            <>
              <UsageCharts />
              <Machines machines={machines} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
