import type { Command, Machine } from "@berth/sdk";
import { Link } from "@tanstack/react-router";
import { first } from "../api/client.ts";
import { EVERY, useLive, useMachines } from "../api/queries.ts";
import { count, formatDuration, formatSize } from "../format.ts";
import { Outcome } from "../timeline/command.tsx";
import { Button } from "../ui/button.tsx";
import { confirm } from "../ui/dialog.tsx";
import { MachineLink } from "../ui/links.tsx";
import { Card, Facts } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Ago, Block, Copyable, Line, Tags } from "../ui/text.tsx";
import { UsageCharts } from "./charts.tsx";
import { useMachine } from "./current.ts";

export const lineOf = ({ argv, shell }: Command): string => argv?.join(" ") ?? shell ?? "Shell";

function Kill({ command }: { command: Command }) {
  const question = {
    title: "Kill this command?",
    consequence: `Every process of “${lineOf(command).slice(0, 200)}” ends at once.`,
    verb: "Kill",
    run: () => command.kill(),
  };
  return (
    <Button look="quiet" needs="operate" run={() => confirm(question)}>
      Kill
    </Button>
  );
}

const COMMANDS: Column<Command>[] = [
  { title: "Command", cell: (command) => <Line mono text={lineOf(command)} /> },
  { title: "Outcome", width: 110, cell: (command) => <Outcome {...command.info} /> },
  { title: "Started", width: 90, cell: ({ startedAt }) => <Ago time={startedAt} /> },
  { title: "", width: 64, right: true, cell: (command) => command.state === "running" && <Kill command={command} /> },
];

function Details({ machine }: { machine: Machine }) {
  const parent = useMachines().data?.find(({ id }) => id === machine.forkedFrom);
  const used = useLive(["stats", machine.id], (call) => machine.stats(call), EVERY.while).data?.disk;
  const idle = (seconds: number | null) => seconds !== null && `After ${formatDuration(seconds)} idle`;
  const labels = Object.entries(machine.labels).map((pair) => pair.join("="));
  const facts = {
    Id: <Copyable text={machine.id} />,
    SSH: <Copyable text={`berth ssh ${machine.name}`} />,
    Environment: machine.environment,
    Image: machine.image,
    Isolation: machine.isolation,
    Size: `${count(machine.cpus, "CPU")}, ${formatSize(machine.memory)}`,
    Disk: `${used === undefined ? "" : `${formatSize(used)} of `}${formatSize(machine.disk)}`,
    "Fork of": parent && <MachineLink id={parent.id} name={parent.name} />,
    Sleeps: idle(machine.sleepAfter),
    Archives: idle(machine.archiveAfter),
    Expires: machine.expiresAt && <Ago time={machine.expiresAt} />,
    Created: <Ago time={machine.createdAt} />,
    Labels: labels.length > 0 && <Tags texts={labels} />,
  };
  return <Facts facts={facts} />;
}

export function OverviewTab() {
  const machine = useMachine();
  const commands = useLive(["commands", machine.id], (call) => first(8, machine.commands.list(call)), 5000);
  const task = useLive(["task", machine.taskId], (call) => machine.task.refresh(call), EVERY.while);
  const openTask = (
    <Link to="/tasks/$task" params={{ task: machine.taskId }} className="link">
      Open task
    </Link>
  );
  const noCommands = <p className="note">Nothing has run yet. Open a terminal, or use berth exec.</p>;
  return (
    <>
      <UsageCharts machine={machine.id} />
      <div className="split">
        <div className="stack">
          <Card title="Task" actions={openTask}>
            <Loaded query={task}>
              {({ prompt }) =>
                prompt ? (
                  <Block prose text={prompt} />
                ) : (
                  <p className="note">Its task has no prompt. An agent gives one with berth task start.</p>
                )
              }
            </Loaded>
          </Card>
          <Card title="Latest commands">
            <Loaded query={commands}>
              {(rows) => <Table rows={rows} columns={COMMANDS} id={({ id }) => id} empty={noCommands} />}
            </Loaded>
          </Card>
        </div>
        <Card title="Details">
          <Details machine={machine} />
        </Card>
      </div>
    </>
  );
}
