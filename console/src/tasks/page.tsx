import type { Task } from "@berth/sdk";
import { PlayIcon } from "@primer/octicons-react";
import { Link, useParams } from "@tanstack/react-router";
import { berth } from "../api/client.ts";
import { EVERY, useLive } from "../api/queries.ts";
import { money } from "../format.ts";
import { Ledger } from "../inbox/ledger.tsx";
import { openCreate } from "../machines/create.tsx";
import { Timeline } from "../timeline/page.tsx";
import { Button } from "../ui/button.tsx";
import { FormDialog, openDialog } from "../ui/dialog.tsx";
import { Field } from "../ui/fields.tsx";
import { MachineLink } from "../ui/links.tsx";
import { Card, Facts, useTitle } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Ago, Block, Copyable, Line, State } from "../ui/text.tsx";
import { Checkpoints, Decisions } from "./memory.tsx";

function Details({ task }: { task: Task }) {
  const { id, machines, createdAt, endedAt, outcome } = task;
  const usage = useLive(
    ["usage", "task", id],
    (call) => berth.usage.report({ task: id, since: createdAt, ...call }),
    EVERY.while,
  ).data;
  const facts = {
    Id: <Copyable text={id} />,
    Machines: (
      <span className="row wrap">
        {machines.length === 0 && "None"}
        {machines.map((machine) => (
          <MachineLink key={machine.id} {...machine} />
        ))}
      </span>
    ),
    Started: <Ago time={createdAt} />,
    Ended: endedAt && <Ago time={endedAt} />,
    Outcome: outcome && <Block prose text={outcome} />,
    Cost: usage && money(usage.total.cost, usage.currency),
  };
  return <Facts facts={facts} />;
}

function TaskView({ task }: { task: Task }) {
  useTitle("Task");
  const end = (
    <FormDialog title="End this task?" verb="End task" submit={({ text }) => task.end({ outcome: text("outcome") })}>
      <Field label="Outcome" name="outcome" help="All that it holds is kept, and it can be continued." />
    </FormDialog>
  );
  const origin = {
    title: "Continue this task",
    about: "A new machine that has its memory, and the disk of its last checkpoint if that has one.",
    settings: { task: task.id },
  };
  return (
    <>
      <header className="page-head">
        <div className="row roomy">
          <Link to="/tasks" className="crumb">
            Tasks
          </Link>
          <h1 className="clip">
            <Line text={task.prompt?.split("\n")[0] ?? task.id} />
          </h1>
          <State state={task.state} />
        </div>
        <div className="row">
          <Button icon={PlayIcon} needs="operate" run={() => openCreate(origin)}>
            Continue
          </Button>
          {task.state === "open" && (
            <Button needs="operate" run={() => openDialog(end)}>
              End task
            </Button>
          )}
        </div>
      </header>
      <div className="page">
        <div className="split">
          <div className="stack">
            {task.prompt && (
              <Card title="Prompt">
                <Block prose text={task.prompt} />
              </Card>
            )}
            <Checkpoints task={task} />
            <Ledger title="Effects" task={task.id} />
          </div>
          <div className="stack">
            <Card title="Details">
              <Details task={task} />
            </Card>
            <Decisions task={task} />
          </div>
        </div>
        <Timeline scope={{ task: task.id }} />
      </div>
    </>
  );
}

export function TaskPage() {
  const { task: id } = useParams({ from: "/tasks/$task" });
  const query = useLive(["task", id], (call) => berth.tasks.get(id, call), EVERY.while);
  return <Loaded query={query}>{(task) => <TaskView key={task.id} task={task} />}</Loaded>;
}
